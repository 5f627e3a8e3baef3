import { existsSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { editDocument, readPackageJson, readText } from "@agent-perks/config"
import { ancestors, type Env, folders, writeAtomic } from "@agent-perks/system"
import type { Planned } from "../loader/plan.ts"
import { bunInstall, type Installer, withFolderLock } from "./bun.ts"
import { injectShims, shimOverrides, UNPUBLISHED } from "./shims.ts"

/** The hub loads plugins from OpenCode's own folders only on OpenCode 2, which installs nothing there. */
const isRoot = (folder: string, env: Env): boolean =>
  [".tfcode", ".opencode"].includes(basename(folder)) ||
  [folders(env).config, folders(env, "opencode").config].includes(folder)

/** The folders that local plugins import from: their `.tfcode` (or the global folder), and any package.json beside them. */
export function dependencyFolders(planned: Planned[], env: Env): string[] {
  const found = planned.flatMap((plugin) => {
    if (plugin.kind !== "path") return []
    const beside = existsSync(join(plugin.path, "package.json")) ? plugin.path : dirname(plugin.path)
    const root = ancestors(beside).findLast((folder) => isRoot(folder, env))
    if (!root) return []
    return existsSync(join(beside, "package.json")) ? [root, beside] : [root]
  })
  return [...new Set(found)]
}

function create(file: string, lines: string[]): void {
  if (!existsSync(file)) writeAtomic(file, `${lines.join("\n")}\n`, 0o644)
}

async function installDependencies(folder: string, installer: Installer): Promise<void> {
  const manifest = readPackageJson(folder)
  const required = Object.keys({ ...manifest?.dependencies, ...manifest?.devDependencies })
  const names = [...required, ...Object.keys({ ...manifest?.optionalDependencies })]
  const [file, installedCopy] = [join(folder, "package.json"), join(folder, "node_modules", ".perks", "installed")]
  const isCurrent = (): boolean =>
    readText(installedCopy) === readText(file, true) &&
    required.every((name) => existsSync(join(folder, "node_modules", name)))
  if (names.length === 0 || isCurrent()) return

  await withFolderLock(folder, installer.env, async () => {
    if (isCurrent()) return
    // TF Code adds its own package to package.json, and no registry has that package. Overriding it is the only edit that we make there.
    const ranges = { ...manifest?.dependencies, ...manifest?.devDependencies }
    const missing = UNPUBLISHED.filter((name) => ranges[name] !== undefined && !ranges[name].includes(":"))
    for (const [name, path] of Object.entries(shimOverrides(folder, missing))) {
      if (!manifest?.overrides?.[name]) editDocument(file, ["overrides", name], path)
    }
    const installed = readText(file, true) ?? ""
    await bunInstall(folder, installer)
    writeAtomic(installedCopy, installed, 0o644)
  })
}

/** Installs a folder's dependencies if they have changed, and makes the plugin API importable there. */
export async function prepareFolder(folder: string, installer: Installer): Promise<void> {
  create(join(folder, ".gitignore"), ["node_modules", "package.json", "bun.lock", ".gitignore"])
  // A .gitignore of the user's own is left alone, and may not cover this.
  create(join(folder, "node_modules", ".gitignore"), ["*"])
  try {
    await installDependencies(folder, installer)
  } finally {
    // Beside the plugin files, a shim would hide a real copy that is installed one folder up.
    if (isRoot(folder, installer.env)) injectShims(folder)
  }
}

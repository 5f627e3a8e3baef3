import { existsSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { readPackageJson, readText } from "@agent-perks/config"
import { writeAtomic } from "@agent-perks/system"

// A shim is a package that re-exports the core that we run on. It needs no registry, wherever we are installed.

const CORE = "@agent-perks/core"
const MARK = "0.0.0-perks-shim"

/** Each package's modules, and the subpath of core behind each. */
const SHIMS: Record<string, Record<string, string>> = {
  [CORE]: { index: "", dispatcher: "/dispatcher" },
  "@toothfairyai/tfcode-plugin": { index: "", tool: "" },
  "@opencode-ai/plugin": { index: "", tool: "" },
}

/** The packages that no registry has. */
export const UNPUBLISHED: readonly string[] = [CORE, "@toothfairyai/tfcode-plugin"]

function writeShim(folder: string, name: string): void {
  function put(file: string, text: string): void {
    if (readText(join(folder, file)) !== text) writeAtomic(join(folder, file), text, 0o644)
  }
  const exports: Record<string, string> = {}
  for (const [module, subpath] of Object.entries(SHIMS[name] ?? {})) {
    const url = import.meta.resolve(CORE + subpath)
    put(`${module}.js`, `export * from ${JSON.stringify(url)}\n`)
    put(`${module}.d.ts`, `export * from ${JSON.stringify(fileURLToPath(url).replace(/\.ts$/, ".js"))}\n`)
    exports[module === "index" ? "." : `./${module}`] = `./${module}.js`
  }
  put("package.json", JSON.stringify({ name, version: MARK, type: "module", exports }))
}

/** Makes the three names importable from `root`. A real copy that is installed there stays. */
export function injectShims(root: string): void {
  for (const name of Object.keys(SHIMS)) {
    const folder = join(root, "node_modules", name)
    if (!existsSync(folder) || (readPackageJson(folder)?.version ?? MARK) === MARK) writeShim(folder, name)
  }
}

/** Entries for `overrides` in root's package.json, which let `bun install` get past packages that no registry has. */
export function shimOverrides(root: string, names: readonly string[] = UNPUBLISHED): Record<string, string> {
  return Object.fromEntries(
    names.map((name) => {
      const folder = `./node_modules/.perks/${name}`
      writeShim(join(root, folder), name)
      return [name, `file:${folder}`]
    }),
  )
}

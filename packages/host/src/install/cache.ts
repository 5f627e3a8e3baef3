import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { readPackageJson } from "@agent-perks/config"
import { folders, openStore, writeAtomic } from "@agent-perks/system"
import { bunInstall, type Installer, shortHash, withFolderLock } from "./bun.ts"
import { injectShims, shimOverrides } from "./shims.ts"

interface Installed {
  /** The name under node_modules. */
  folder: string
  /** The value in package.json. */
  wanted: string
}

/** Installs an npm plugin into the shared cache, unless it is there, and returns its folder. */
export async function installPackage(
  { name, range }: { name: string; range: string },
  installer: Installer,
): Promise<string> {
  const { cache } = folders(installer.env)
  const spec = `${name}@${range}`
  const pathOf = ({ folder }: Installed): string => join(cache, "node_modules", folder)
  // A spec is recorded only after its install has ended, so one that a crash cut short is done again.
  const records = openStore<{ specs: Record<string, Installed> }>({
    file: join(cache, "installed.json"),
    version: 1,
    empty: () => ({ specs: {} }),
    parse: (stored) => ({ specs: { ...(stored as { specs?: Record<string, Installed> }).specs } }),
    report: () => {},
  })
  const isPresent = (entry: Installed): boolean => existsSync(join(pathOf(entry), "package.json"))

  function cached(): Installed | undefined {
    const entry = records.read().specs[spec]
    return entry && isPresent(entry) ? entry : undefined
  }

  async function install(): Promise<Installed> {
    const tarballIsGone = ({ wanted }: Installed): boolean =>
      wanted.startsWith("file:") && !existsSync(wanted.slice("file:".length))
    const others = Object.entries(records.read().specs).filter(([, entry]) => isPresent(entry) && !tarballIsGone(entry))
    // Projects that pin different versions of one plugin each keep theirs.
    const folder = others.some(([, entry]) => entry.folder === name) ? `${name}-${shortHash(spec)}` : name
    const fromRegistry = !/[:/]/.test(range)
    const want = (version: string): Installed => ({ folder, wanted: fromRegistry ? `npm:${name}@${version}` : range })

    const dependencies = Object.fromEntries(
      [...others.map(([, entry]) => entry), want(range)].map((entry) => [entry.folder, entry.wanted]),
    )
    rmSync(pathOf(want(range)), { recursive: true, force: true })
    writeAtomic(
      join(cache, "package.json"),
      JSON.stringify({ private: true, dependencies, overrides: shimOverrides(cache) }, null, 2),
    )
    await bunInstall(cache, installer)

    // Recording the exact version keeps a later install of something else from upgrading this.
    const entry = want(readPackageJson(pathOf(want(range)))?.version ?? range)
    await records.update((data) => {
      data.specs = { ...Object.fromEntries(others), [spec]: entry }
    })
    return entry
  }

  const entry = cached() ?? (await withFolderLock(cache, installer.env, async () => cached() ?? install()))
  injectShims(cache)
  return pathOf(entry)
}

import { existsSync, statSync } from "node:fs"
import { join } from "node:path"
import { type PackageJson, readPackageJson } from "@agent-perks/config"
import { exports as resolveExports } from "resolve.exports"

function exported(manifest: PackageJson, subpath: string): string[] {
  try {
    return resolveExports(manifest as never, subpath, { conditions: ["bun"] }) ?? []
  } catch {
    // The package does not export that subpath.
    return []
  }
}

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile()

/** The module to import for a plugin file or package folder. */
export async function findEntry(path: string, hostVersion?: () => Promise<string | undefined>): Promise<string> {
  if (isFile(path)) return path
  if (!existsSync(path)) throw new Error(`${path} does not exist`)
  const manifest = readPackageJson(path) ?? {}

  const needed = manifest.engines?.opencode
  const version = needed && typeof Bun !== "undefined" ? await hostVersion?.() : undefined
  if (needed && version && !Bun.semver.satisfies(version, needed))
    throw new Error(`it needs OpenCode ${needed}, and this is ${version}`)

  const declared = [
    ...exported(manifest, "./server"),
    ...exported(manifest, "."),
    manifest.main,
    manifest.module,
  ].filter((file) => file !== undefined)
  const entry = [...declared, "index"]
    .flatMap((file) => ["", ".js", ".ts", "/index.js"].map((ending) => join(path, file + ending)))
    .find(isFile)
  if (entry) return entry
  const [first] = declared
  throw new Error(
    first
      ? `its entry point ${join(path, first)} does not exist; does it need building?`
      : `${path} has no entry point: no "exports", "main" or "module" in package.json, and no index file`,
  )
}

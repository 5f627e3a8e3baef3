import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs"
import { dirname, join } from "node:path"
import { type Listener, listen } from "./listen.ts"

interface Manifest {
  name: string
  version: string
  dependencies?: Record<string, string>
  optionalDependencies?: Record<string, string>
  peerDependencies?: Record<string, string>
}

export interface Registry extends Listener {
  /** The path of every request so far. */
  requests: string[]
}

/** The folder of an installed package, as seen from `from`. */
export function findPackage(name: string, from: string): string | undefined {
  const folder = join(from, "node_modules", name)
  if (existsSync(folder)) return realpathSync(folder)
  return dirname(from) === from ? undefined : findPackage(name, dirname(from))
}

/**
 * A read-only npm registry on loopback. It serves the packages in these folders, and whatever installed packages they
 * depend on. Point `npm_config_registry` at its `url`.
 */
export async function startRegistry(folders: readonly string[]): Promise<Registry> {
  const packages = new Map<string, Manifest>()
  const tags: Record<string, Record<string, string | undefined>> = {}
  function add(folder: string | undefined): Manifest | undefined {
    if (!folder || packages.has(folder)) return packages.get(folder ?? "")
    const manifest: Manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
    packages.set(folder, manifest)
    const needs = { ...manifest.dependencies, ...manifest.optionalDependencies, ...manifest.peerDependencies }
    for (const [name, range] of Object.entries(needs)) {
      const found = add(findPackage(name, folder))
      if (/^[a-z]{2,}$/.test(range)) tags[name] = { ...tags[name], [range]: found?.version }
    }
    return manifest
  }
  folders.forEach(add)
  const served = [...packages]

  const requests: string[] = []
  const listener = await listen(async (request, response) => {
    const path = decodeURIComponent(request.url ?? "").slice(1)
    requests.push(path)
    const [folder] = served[Number(/^-\/(\d+)\.tgz$/.exec(path)?.[1])] ?? []
    if (folder) {
      const { create } = await import("tar")
      const files = readdirSync(folder).filter((file) => file !== "node_modules")
      // Bun installs by hard link, which tar would otherwise record as links.
      const linkCache = Object.assign(new Map(), { get: () => undefined })
      return void response.end(
        await create({ cwd: folder, prefix: "package", gzip: { level: 1 }, linkCache }, files).concat(),
      )
    }
    const versions = served.flatMap(([, manifest], index) =>
      manifest.name === path
        ? [[manifest.version, { ...manifest, dist: { tarball: `${listener.url}/-/${index}.tgz` } }] as const]
        : [],
    )
    const latest = versions.map(([version]) => version).sort((a, b) => b.localeCompare(a, "en", { numeric: true }))[0]
    response.writeHead(latest ? 200 : 404, { "content-type": "application/json" })
    response.end(
      JSON.stringify({ name: path, "dist-tags": { ...tags[path], latest }, versions: Object.fromEntries(versions) }),
    )
  })
  return { ...listener, requests }
}

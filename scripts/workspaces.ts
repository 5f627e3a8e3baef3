import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { isDeepStrictEqual } from "node:util"

export interface Workspace {
  /** From the repository's root. */
  folder: string
  name: string
  version: string
  private?: boolean
  /** An internal package exports source files. A published one exports what is built from them. */
  exports: Record<string, string | { types: string; default: string }>
  /** What OpenCode 1 loads. */
  main?: string
  bin?: Record<string, string>
  dependencies?: Record<string, string>
  devDependencies?: Record<string, string>
}

export const ROOT: string = join(import.meta.dirname, "..")

export const readJson = (file: string): unknown => JSON.parse(readFileSync(join(ROOT, file), "utf8"))

/** Our packages, each after those that it depends on. */
export function workspaces(): Workspace[] {
  const all = globSync("{internal,packages}/*/package.json", { cwd: ROOT })
    .sort()
    .map((file) => ({ ...(readJson(file) as Workspace), folder: dirname(file) }))
  const withNeeds = (workspace: Workspace): Workspace[] => [
    ...all.filter(({ name }) => workspace.dependencies?.[name]).flatMap(withNeeds),
    workspace,
  ]
  return [...new Set(all.flatMap(withNeeds))]
}

export const publishedPackages = (): Workspace[] => workspaces().filter((workspace) => !workspace.private)

/** The source file behind each name that a package exports, from the repository's root. */
export function exportedSources({ folder, name, exports }: Workspace): [specifier: string, file: string][] {
  return Object.entries(exports).map(([subpath, target]) => [
    name + subpath.slice(1),
    typeof target === "string" ? join(folder, target) : target.types.replace(/^\.\/dist\/types\/(.+)\.d\.ts$/, "$1.ts"),
  ])
}

/** Brings a generated JSON file up to date. With `--check` on the command line, one that is behind is an error instead. */
export function writeGenerated(file: string, content: unknown): void {
  const text = JSON.stringify(content, null, 2)
  if (existsSync(join(ROOT, file)) && isDeepStrictEqual(readJson(file), JSON.parse(text))) return
  if (process.argv.includes("--check")) throw new Error(`${file} is out of date. Run: bun run sync`)
  writeFileSync(join(ROOT, file), `${text}\n`)
  Bun.spawnSync([process.execPath, "run", "format", file], { cwd: ROOT })
}

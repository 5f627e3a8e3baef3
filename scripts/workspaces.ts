import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { isDeepStrictEqual } from "node:util"

export interface Workspace {
  /** From the repository's root. */
  folder: string
  name: string
  version: string
  exports: Record<string, { default: string }>
  dependencies?: Record<string, string>
}

export const ROOT: string = join(import.meta.dirname, "..")

export const readJson = (file: string): unknown => JSON.parse(readFileSync(join(ROOT, file), "utf8"))

/** Our packages, each after those that it depends on. */
export function workspaces(): Workspace[] {
  const all = globSync("packages/*/package.json", { cwd: ROOT })
    .sort()
    .map((file) => ({ ...(readJson(file) as Workspace), folder: dirname(file) }))
  const withNeeds = (workspace: Workspace): Workspace[] => [
    ...all.filter(({ name }) => workspace.dependencies?.[name]).flatMap(withNeeds),
    workspace,
  ]
  return [...new Set(all.flatMap(withNeeds))]
}

/** Brings a generated JSON file up to date. With `--check` on the command line, one that is behind is an error instead. */
export function writeGenerated(file: string, content: unknown): void {
  const text = JSON.stringify(content, null, 2)
  if (existsSync(join(ROOT, file)) && isDeepStrictEqual(readJson(file), JSON.parse(text))) return
  if (process.argv.includes("--check")) throw new Error(`${file} is out of date. Run: bun run sync`)
  writeFileSync(join(ROOT, file), `${text}\n`)
  Bun.spawnSync([process.execPath, "run", "format", file], { cwd: ROOT })
}

import { globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"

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

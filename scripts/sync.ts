// A git install delivers the root package alone. So the root repeats every run-time library of the workspaces, and its
// tsconfig.json maps each workspace export to source. This script derives both; `--check` only compares.
import { globSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { isDeepStrictEqual } from "node:util"

interface Manifest {
  name: string
  exports: Record<string, { default: string }>
  dependencies?: Record<string, string>
}

const root = join(import.meta.dirname, "..")
const read = (file: string): unknown => JSON.parse(readFileSync(join(root, file), "utf8"))
const sorted = <Value>(entries: [string, Value][]): Record<string, Value> =>
  Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)))

const workspaces = globSync("packages/*/package.json", { cwd: root }).map((file) => ({
  folder: dirname(file),
  ...(read(file) as Manifest),
}))

const libraries = workspaces
  .filter(({ name }) => name !== "@agent-perks/testkit")
  .flatMap(({ dependencies }) => Object.entries(dependencies ?? {}))
  .filter(([library]) => !workspaces.some(({ name }) => name === library))

const paths = workspaces.flatMap(({ folder, name, exports }) =>
  Object.entries(exports).map(([subpath, target]): [string, string[]] => [
    name + subpath.slice(1),
    [target.default.replace("./dist/", `./${folder}/src/`).replace(/\.js$/, ".ts")],
  ]),
)

function update(file: string, next: unknown): void {
  if (isDeepStrictEqual(read(file), next)) return
  if (process.argv.includes("--check")) throw new Error(`${file} is behind the workspaces. Run: bun run sync`)
  writeFileSync(join(root, file), `${JSON.stringify(next, null, 2)}\n`)
  Bun.spawnSync([process.execPath, "run", "format", file], { cwd: root })
}

const tsconfig = read("tsconfig.json") as { compilerOptions: object }
update("package.json", { ...(read("package.json") as object), dependencies: sorted(libraries) })
update("tsconfig.json", { ...tsconfig, compilerOptions: { ...tsconfig.compilerOptions, paths: sorted(paths) } })

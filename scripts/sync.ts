// A git install delivers the root package alone. So the root repeats every run-time library of the workspaces, and its
// tsconfig.json maps each workspace export to source. This script derives both; `--check` only compares.
import { exportedSources, readJson, workspaces, writeGenerated } from "./workspaces.ts"

const sorted = <Value>(entries: [string, Value][]): Record<string, Value> =>
  Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)))

const packages = workspaces()

const libraries = packages
  .filter(({ name }) => name !== "@agent-perks/testkit")
  .flatMap(({ dependencies }) => Object.entries(dependencies ?? {}))
  .filter(([library]) => !packages.some(({ name }) => name === library))

const paths = packages
  .flatMap(exportedSources)
  .map(([specifier, file]): [string, string[]] => [specifier, [`./${file}`]])

const tsconfig = readJson("tsconfig.json") as { compilerOptions: object }
writeGenerated("package.json", { ...(readJson("package.json") as object), dependencies: sorted(libraries) })
writeGenerated("tsconfig.json", { ...tsconfig, compilerOptions: { ...tsconfig.compilerOptions, paths: sorted(paths) } })

// Derives what would otherwise have to be kept in step by hand; `--check` only compares. A git install delivers the root
// package alone, so the root repeats every run-time library of the workspaces, and its tsconfig.json maps each workspace
// export to source. The catalog gathers the builtins' declarations.
import { globSync } from "node:fs"
import { join } from "node:path"
import type { Declaration } from "@agent-perks/config"
import { exportedSources, ROOT, readJson, workspaces, writeGenerated } from "./workspaces.ts"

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

const declarations: Declaration[] = await Promise.all(
  globSync(join(ROOT, "packages/*/src/**/declaration.ts")).map(async (file) => (await import(file)).declaration),
)
writeGenerated(
  "internal/config/src/catalog.json",
  declarations.sort((a, b) => a.loadOrder - b.loadOrder),
)

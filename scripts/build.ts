// Builds the published package in the current folder. Internal packages are bundled into it. Other people's libraries and
// our other published packages stay imports, and must be among its dependencies.
import { globSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { basename, dirname, join, relative } from "node:path"
import { $ } from "bun"
import { exportedSources, ROOT, type Workspace, workspaces } from "./workspaces.ts"

const folder = relative(ROOT, process.cwd())
const dist = join(ROOT, folder, "dist")
const all = workspaces()
const self = all.find((workspace) => workspace.folder === folder) as Workspace
const internals = all.filter((workspace) => workspace.private)
const internalSources = new Map(internals.flatMap(exportedSources))
const publicSources = exportedSources(self).map(([, file]) => join(ROOT, file))

/** The files that a package's code names with `entryUrl`, for another process to load. */
function namedEntries(workspace: Workspace): string[] {
  return globSync(join(ROOT, workspace.folder, "src/**/*.ts")).flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(/entryUrl\(import\.meta\.url, "([^"]+)"\)/g)].map(([, path]) =>
      join(dirname(file), path as string),
    ),
  )
}

async function bundle(): Promise<void> {
  const bundled = [self, ...internals.filter(({ name }) => self.devDependencies?.[name])]
  const programs = Object.values(self.bin ?? {}).map((file) => join(ROOT, folder, "src", `${basename(file, ".js")}.ts`))
  const main = self.main ? [join(ROOT, folder, "src/index.ts")] : []
  const { outputs } = await Bun.build({
    entrypoints: [...new Set([...main, ...publicSources, ...programs, ...bundled.flatMap(namedEntries)])],
    outdir: dist,
    naming: { entry: "[name].js", chunk: "chunk-[hash].js" },
    target: "node",
    splitting: true,
    plugins: [
      {
        name: "bundle only internal packages",
        setup(build) {
          build.onResolve({ filter: /^[^./]/ }, ({ path }) => {
            const source = internalSources.get(path)
            return source ? { path: join(ROOT, source) } : { path, external: true }
          })
        },
      },
    ],
  })
  for (const output of outputs) {
    for (const { path } of new Bun.Transpiler().scanImports((await output.text()).replace(/^#!.*/, ""))) {
      const library = /^(@[^/]+\/)?[^./][^/]*/.exec(path)?.[0]
      if (library && !isBuiltin(path) && !self.dependencies?.[library])
        throw new Error(`${self.name} imports ${library} once it is bundled. Add that to its dependencies.`)
    }
  }
}

/** Declarations mirror the repository under `dist/types/`, and name internal packages by relative path. */
async function declareTypes(): Promise<void> {
  const [types, project] = [join(dist, "types"), join(dist, "tsconfig.json")]
  const paths = Object.fromEntries([...internalSources].map(([name, file]) => [name, [join(ROOT, file)]]))
  const compilerOptions = { rootDir: ROOT, outDir: types, emitDeclarationOnly: true, paths }
  writeFileSync(
    project,
    JSON.stringify({ extends: join(ROOT, "tsconfig.base.json"), compilerOptions, files: publicSources }),
  )
  await $`${join(ROOT, "node_modules/.bin/tsc")} -p ${project}`
  rmSync(project)
  for (const file of globSync(join(types, "**/*.d.ts"))) {
    const text = readFileSync(file, "utf8").replace(/"(@agent-perks\/[^"]+)"/g, (quoted, name: string) => {
      const source = internalSources.get(name)
      return source ? JSON.stringify(relative(dirname(file), join(types, source))) : quoted
    })
    writeFileSync(file, text)
  }
}

rmSync(dist, { recursive: true, force: true })
await bundle()
await declareTypes()

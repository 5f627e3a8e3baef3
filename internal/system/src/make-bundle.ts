import { globSync, readFileSync, rmSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { pathToFileURL } from "node:url"
import { type BundleIndex, cacheFolder, stampOf } from "./bundle.ts"
import { writeAtomic } from "./files.ts"

/** The modules that OpenCode, the hub or a private host starts as plugins. The hub's own `module.ts` only loads its `hub-plugin.ts`. */
const ENTRIES = [
  "packages/{plugin,agent}-*/src/module.ts",
  "packages/host/src/messages/tinyagi.ts",
  "{internal,packages}/*/src/*/{hub,private,runner}-plugin.ts",
]

/** What a start needs. Other libraries are loaded when they are first used, and some look for files of their own. */
const BUNDLED =
  /^(@agent-perks\/|agent-perks|zod$|@opencode-ai\/sdk|eventsource-parser|lru-cache$|fastest-levenshtein$|resolve\.exports$)/

/** Code that looks for a file beside itself has to go on looking beside its source. */
function withOwnPlace(file: string): string {
  const folder = JSON.stringify(dirname(file))
  return readFileSync(file, "utf8")
    .replaceAll("import.meta.url", () => JSON.stringify(pathToFileURL(file).href))
    .replaceAll("import.meta.dirname", () => folder)
    .replaceAll("import.meta.resolve", () => `((name) => Bun.pathToFileURL(Bun.resolveSync(name, ${folder})).href)`)
}

/** Bundles the plugins under `root`. The files are named by their content and the index comes last, so processes may do this at once. */
export async function makeBundle(root: string): Promise<void> {
  const folder = cacheFolder(root)
  const main = join(folder, "main.js")
  const starts = globSync(ENTRIES, { cwd: root })
    .map((file) => JSON.stringify(join(root, file)))
    .map((path) => `${path}: () => import(${path})`)
  // This fails early in a folder that cannot be written.
  writeAtomic(main, `export const entries = { ${starts.join(", ")} }\n`, 0o644)
  const stamps: BundleIndex["stamps"] = {}
  const { outputs } = await Bun.build({
    entrypoints: [main],
    target: "bun",
    // Bun 1.4 has bytecode for no other format.
    format: "cjs",
    bytecode: true,
    naming: "[hash].cjs",
    plugins: [
      {
        name: "note each source",
        setup(build) {
          build.onResolve({ filter: /^[^./]/ }, ({ path }) => {
            // All parts of a process share one decision about which bundle to use.
            if (path.endsWith("/system/bundle")) return { path: join(import.meta.dirname, "bundle.ts"), external: true }
            // The main file of jsonc-parser loads its parts in a way that a bundler cannot follow.
            if (path === "jsonc-parser") return { path: Bun.resolveSync(`${path}/lib/esm/main.js`, root) }
            return BUNDLED.test(path) ? undefined : { path, external: true }
          })
          build.onLoad({ filter: /./ }, ({ path }) => {
            if (path !== main) stamps[path] = stampOf(path)
            return path.endsWith(".ts") ? { contents: withOwnPlace(path), loader: "ts" } : undefined
          })
        },
      },
    ],
  })
  for (const output of outputs)
    writeAtomic(join(folder, output.path), new Uint8Array(await output.arrayBuffer()), 0o644)
  const file = basename(outputs.find(({ kind }) => kind === "entry-point")?.path ?? "")
  writeAtomic(join(folder, "index.json"), JSON.stringify({ root, stamps, file } satisfies BundleIndex), 0o644)
  // A process reads a bundle whole, so one that is running does not miss its file.
  for (const earlier of globSync("*.cjs{,.jsc}", { cwd: folder }))
    if (!earlier.startsWith(file)) rmSync(join(folder, earlier), { force: true })
}

import { globSync, readFileSync, rmSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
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

/** An OpenCode that has been running for long may still load parts of an earlier bundle. */
const KEPT_MS = 30 * 86_400_000

/** Code that looks for a file beside itself has to go on looking beside its source. */
function withOwnPlace(file: string): string {
  return readFileSync(file, "utf8")
    .replaceAll("import.meta.url", () => JSON.stringify(pathToFileURL(file).href))
    .replaceAll("import.meta.dirname", () => JSON.stringify(dirname(file)))
}

/** Bundles the plugins under `root`. Each file is named by its content and the index comes last, so processes may do this at once. */
export async function makeBundle(root: string): Promise<void> {
  const folder = cacheFolder(root)
  // This fails early in a folder that cannot be written.
  writeAtomic(join(folder, "package.json"), '{ "type": "module" }\n', 0o644)
  const index: BundleIndex = { root, stamps: {}, entries: {} }
  const { outputs } = await Bun.build({
    entrypoints: globSync(ENTRIES, { cwd: root }).map((file) => join(root, file)),
    root,
    target: "bun",
    splitting: true,
    naming: { entry: "[dir]/[name]-[hash].js", chunk: "[name]-[hash].js" },
    plugins: [
      {
        name: "note each source",
        setup(build) {
          build.onResolve({ filter: /^[^./]/ }, ({ path }) => {
            // All parts of a process share one decision about which bundle to use.
            if (path.endsWith("/system/bundle")) return { path: join(import.meta.dirname, "bundle.ts"), external: true }
            return BUNDLED.test(path) ? undefined : { path, external: true }
          })
          build.onLoad({ filter: /./ }, ({ path }) => {
            index.stamps[path] = stampOf(path)
            return path.endsWith(".ts") ? { contents: withOwnPlace(path), loader: "ts" } : undefined
          })
        },
      },
    ],
  })
  for (const output of outputs) {
    const file = join(folder, output.path)
    writeAtomic(file, await output.text(), 0o644)
    if (output.kind === "entry-point") index.entries[join(root, output.path.replace(/-\w+\.js$/, ".ts"))] = file
  }
  writeAtomic(join(folder, "index.json"), JSON.stringify(index), 0o644)
  for (const file of globSync("**/*.js", { cwd: folder }).map((name) => join(folder, name)))
    if (statSync(file).mtimeMs < Date.now() - KEPT_MS) rmSync(file, { force: true })
}

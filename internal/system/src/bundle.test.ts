import { expect, test } from "bun:test"
import { cpSync, globSync, linkSync, renameSync, rmSync, utimesSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { createSandbox } from "@agent-perks/testkit"
import { cacheFolder, currentEntries } from "./bundle.ts"
import { makeBundle } from "./make-bundle.ts"

const [FIRST, SECOND, BROKEN] = ["one", "two", "broken"].map((name) => `packages/plugin-${name}/src/module.ts`)

async function bundled() {
  const source = (name) => `export * from "../../shared.ts"
    export const name = "${name}", url = import.meta.url, beside = import.meta.resolve("../../shared.ts")`
  const sandbox = await createSandbox({
    files: {
      [FIRST]: source("one"),
      [SECOND]: source("two"),
      [BROKEN]: 'throw new Error("It ran")',
      "packages/shared.ts": "export const shared = [1]",
    },
  })
  expect(currentEntries(sandbox.directory)).toBeUndefined()
  await makeBundle(sandbox.directory)
  return sandbox
}

const filesOf = (root) => globSync("*.cjs*", { cwd: cacheFolder(root) })

test("a bundle's modules keep their place, share what they import, and run only when they are asked for", async () => {
  await using sandbox = await bundled()
  const start = (file) => currentEntries(sandbox.directory)[sandbox.path(file)]()
  const [one, two] = [await start(FIRST), await start(SECOND)]
  const [url, beside] = [SECOND, "packages/shared.ts"].map((file) => pathToFileURL(sandbox.path(file)).href)
  expect([one.name, two.name, two.url, two.beside]).toEqual(["one", "two", url, beside])
  expect(one.shared).toBe(two.shared)
  await expect(start(BROKEN)).rejects.toThrow("It ran")
})

test("a bundle is not used in a copy, with its file gone, or once a source changes; the next one replaces it", async () => {
  await using sandbox = await bundled()
  const root = sandbox.directory
  cpSync(root, sandbox.path("~/copy"), { recursive: true })
  expect(currentEntries(sandbox.path("~/copy"))).toBeUndefined()
  for (const file of filesOf(root)) rmSync(`${cacheFolder(root)}/${file}`)
  expect(currentEntries(root)).toBeUndefined()

  const shared = sandbox.path("packages/shared.ts")
  utimesSync(shared, 1, 1)
  await makeBundle(root)
  linkSync(shared, sandbox.path("~/installed-elsewhere.ts"))
  expect(currentEntries(root)).toBeDefined()
  // An upgrade can bring a file of the same size and age.
  sandbox.write({ "packages/next.ts": "export const shared = [2]" })
  utimesSync(sandbox.path("packages/next.ts"), 1, 1)
  renameSync(sandbox.path("packages/next.ts"), shared)
  expect(currentEntries(root)).toBeUndefined()
  await makeBundle(root)
  expect((await currentEntries(root)[sandbox.path(FIRST)]()).shared).toEqual([2])
  expect(filesOf(root)).toEqual([expect.any(String), expect.any(String)])
})

import { expect, test } from "bun:test"
import { cpSync, renameSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { createSandbox } from "@agent-perks/testkit"
import { currentEntries } from "./bundle.ts"
import { makeBundle } from "./make-bundle.ts"

const [FIRST, SECOND] = ["one", "two"].map((name) => `packages/plugin-${name}/src/module.ts`)

test("a bundle's code keeps its place and shares its modules; it is dropped once a source changes, or in a copy", async () => {
  const source = (name) => `export * from "../../shared.ts"\nexport const name = "${name}", url = import.meta.url`
  const files = { [FIRST]: source("one"), [SECOND]: source("two"), "packages/shared.ts": "export const shared = [1]" }
  await using sandbox = await createSandbox({ files })
  const root = sandbox.directory
  expect(currentEntries(root)).toBeUndefined()
  await makeBundle(root)
  const [one, two] = await Promise.all([FIRST, SECOND].map((file) => import(currentEntries(root)[sandbox.path(file)])))
  expect([one.name, two.name, two.url]).toEqual(["one", "two", pathToFileURL(sandbox.path(SECOND)).href])
  expect(one.shared).toBe(two.shared)

  cpSync(root, sandbox.path("~/copy"), { recursive: true })
  expect(currentEntries(sandbox.path("~/copy"))).toBeUndefined()
  // An upgrade can bring a file of the same size, which is older than the bundle.
  sandbox.write({ "packages/next.ts": "export const shared = [2]" })
  renameSync(sandbox.path("packages/next.ts"), sandbox.path("packages/shared.ts"))
  expect(currentEntries(root)).toBeUndefined()
})

import { expect, setDefaultTimeout, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { existsSync, rmSync } from "node:fs"
import { dirname } from "node:path"
import { createSandbox, startRegistry } from "@agent-perks/testkit"
import { npmPackage, stamping } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const PACKAGES = {
  ...npmPackage("stamp", "1.0.0", stamping("stamp 1")),
  ...npmPackage("stamp", "2.0.0", stamping("stamp 2")),
  ...npmPackage("@acme/scoped", "1.0.0", stamping("scoped")),
  ...npmPackage("scripted", "1.0.0", stamping("scripted"), { scripts: { postinstall: 'touch "$HOME/ran"' } }),
  ...npmPackage(
    "for-tfcode",
    "1.0.0",
    `import { tool } from "@toothfairyai/tfcode-plugin"; tool.schema.string()\n${stamping("for-tfcode")}`,
    {
      dependencies: { "@toothfairyai/tfcode-plugin": "^1.0.0" },
    },
  ),
  ...npmPackage("library", "1.0.0", "export default 'library'"),
}

// Each start is a process of its own, as it is for users.
const START = `
const { createHost } = await import(${JSON.stringify(import.meta.resolve("../embed.ts"))})
const host = await createHost({ directory: process.cwd() })
const { env } = await host.trigger("shell.env", {}, { env: {} })
console.log(JSON.stringify({ order: env.ORDER ?? [], failures: host.failures.map(({ message }) => message) }))`

async function setUp(files) {
  const sandbox = await createSandbox({ files: { ...PACKAGES, ...files, "~/start.js": START } })
  const folders = new Set(Object.keys(PACKAGES).map((file) => dirname(sandbox.path(file))))
  const registry = await startRegistry([...folders])
  sandbox.onDispose(registry.close)
  sandbox.env.npm_config_registry = registry.url
  async function start(cwd = ".") {
    const { stdout, stderr } = await sandbox.spawn([process.execPath, "--no-install", sandbox.path("~/start.js")], {
      cwd: sandbox.path(cwd),
    }).exited
    expect(stderr).toBe("")
    return JSON.parse(stdout)
  }
  return { ...sandbox, registry, start }
}

test("installs bare, scoped and pinned packages without their scripts, and a warm start asks nothing", async () => {
  await using project = await setUp({
    "tfcode.json": { plugin: [["stamp@1.0.0", { suffix: "!" }], "@acme/scoped", "scripted", "for-tfcode"] },
  })
  const expected = { order: ["stamp 1!", "scoped", "scripted", "for-tfcode"], failures: [] }
  expect(await project.start()).toEqual(expected)
  expect(existsSync(project.path("~/.cache/tfcode/node_modules/@acme/scoped/index.js"))).toBe(true)
  expect(existsSync(project.path("~/ran"))).toBe(false)
  const asked = project.registry.requests.length
  expect(await project.start()).toEqual(expected)
  expect(project.registry.requests).toHaveLength(asked)
})

test("a package that does not exist is named, and spoils no other install", async () => {
  await using project = await setUp({ "tfcode.json": { plugin: ["absent", "stamp", "scripted@9.9.9"] } })
  expect(await project.start()).toEqual({
    order: ["stamp 2"],
    failures: [
      expect.stringMatching(/absent failed to install: .*404/),
      expect.stringMatching(/scripted failed to install: .*9\.9\.9/),
    ],
  })
})

test("processes that start together, with different pins, each get their own version", async () => {
  await using project = await setUp({
    "a/tfcode.json": { plugin: ["stamp@1.0.0", "@acme/scoped"] },
    "b/tfcode.json": { plugin: ["stamp@2.0.0"] },
  })
  const [a, b] = [
    { order: ["stamp 1", "scoped"], failures: [] },
    { order: ["stamp 2"], failures: [] },
  ]
  expect(await Promise.all(["a", "b", "a", "b"].map(project.start))).toEqual([a, b, a, b])
  await project.registry.close()
  expect([await project.start("a"), await project.start("b")]).toEqual([a, b])
})

test("an npm plugin from a higher source replaces a local one, and a deleted cache is filled again", async () => {
  await using project = await setUp({
    "~/.config/tfcode/plugins/stamp.js": stamping("local"),
    "tfcode.json": { plugin: ["stamp"] },
  })
  expect((await project.start()).order).toEqual(["stamp 2"])
  rmSync(project.path("~/.cache/tfcode/node_modules"), { recursive: true })
  expect((await project.start()).order).toEqual(["stamp 2"])
})

test("installs a tarball", async () => {
  await using project = await setUp({ "tfcode.json": { plugin: ["file:./stamp-1.0.0.tgz", "other@file:./b.tgz"] } })
  execFileSync("tar", ["-czf", project.path("stamp-1.0.0.tgz"), "stamp-1.0.0"], { cwd: project.path("~/packages") })
  execFileSync("tar", ["-czf", project.path("b.tgz"), "scripted-1.0.0"], { cwd: project.path("~/packages") })
  expect(await project.start()).toEqual({ order: ["stamp 1", "scripted"], failures: [] })
})

const usingLibrary = `import name from "library"; import { tool } from "@toothfairyai/tfcode-plugin"; tool.schema.string()
export default async () => ({ "shell.env": async (_, { env }) => { env.ORDER = [name] } })`

test.each([".tfcode", ".tfcode/plugins"])(
  "installs the dependencies in %s/package.json, again when they change",
  async (folder) => {
    await using project = await setUp({
      [`${folder}/package.json`]: "{}",
      ".tfcode/plugins/a.js": usingLibrary,
      [`${folder}/.gitignore`]: "mine\n",
    })
    expect((await project.start()).failures).toEqual([expect.stringContaining("library")])
    const manifest = '\uFEFF{\r\n\t"dependencies": { "library": "1", },\r\n}'
    project.write({ [`${folder}/package.json`]: manifest })
    expect(await project.start()).toEqual({ order: ["library"], failures: [] })
    expect([project.read(`${folder}/package.json`), project.read(`${folder}/.gitignore`)]).toEqual([manifest, "mine\n"])
  },
)

test("a package.json that TF Code has added its own package to still installs", async () => {
  const dependencies = { library: "1", "@toothfairyai/tfcode-plugin": "1.2.3" }
  await using project = await setUp({ ".tfcode/package.json": { dependencies }, ".tfcode/plugins/a.js": usingLibrary })
  expect(await project.start()).toEqual({ order: ["library"], failures: [] })
  expect(JSON.parse(project.read(".tfcode/package.json")).dependencies).toEqual(dependencies)
})

test("with no registry, plugins that need only the plugin API still load", async () => {
  await using project = await setUp({
    ".tfcode/package.json": { dependencies: { library: "1" } },
    ".tfcode/plugins/a.js": `import { tool } from "@agent-perks/core"; tool.schema.string()\n${stamping("a")}`,
  })
  await project.registry.close()
  expect(await project.start()).toEqual({
    order: ["a"],
    failures: [expect.stringMatching(/dependencies in .*\.tfcode failed to install/)],
  })
})

import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { BUILTINS, PERKS } from "@agent-perks/config"
import { escapeRegex } from "@agent-perks/system"
import { createSandbox } from "@agent-perks/testkit"
import { ROOT, workspaces } from "../../../scripts/workspaces.ts"
import { createHost } from "./host.ts"

setDefaultTimeout(120_000)

const read = (file) => readFileSync(join(ROOT, file), "utf8")
const sources = (folder) =>
  globSync(`${folder}/src/**/*.ts`, { cwd: ROOT }).filter((file) => !/\.(test|fixture)\.ts$/.test(file))
const published = workspaces().filter((workspace) => !workspace.private)
const builtins = published.filter(({ folder }) => !/\/(core|host|testkit)$/.test(folder))
const INTERNAL = ["system", "config", "ledger", "opencode", "builtin", "driver", "workspace", "runs"].map(
  (name) => `@agent-perks/${name}`,
)
const code = (file) => read(file).replace(/^\s*(\/\/|\/\*\*|\*).*$/gm, "")
const ourImports = (folder) => [
  ...new Set(
    sources(folder).flatMap((file) =>
      [
        ...code(file).matchAll(/(?:from |import\()"(@agent-perks\/[\w-]+|agent-perks|(?:\.\.\/)+[\w/-]+(?=\/src\/))/g),
      ].map(([, name]) => name),
    ),
  ),
]
const matching = (files, pattern) =>
  files.flatMap(
    (file) =>
      code(file)
        .match(pattern)
        ?.map((found) => `${file}: ${found}`) ?? [],
  )

test.each(builtins.map((builtin) => [builtin.name, builtin]))(
  "%s depends on core alone of our packages, and exports one plugin",
  async (name, { folder, dependencies }) => {
    expect(ourImports(folder).filter((imported) => !INTERNAL.includes(imported))).toEqual(["@agent-perks/core"])
    expect(Object.keys(dependencies).filter((dependency) => dependency.includes("agent-perks"))).toEqual([
      "@agent-perks/core",
    ])
    expect(new Set(Object.values(await import(name)).map((each) => each.server ?? each))).toHaveProperty("size", 1)
  },
)

test("an internal package imports only core and the internal packages before it", () => {
  const internals = workspaces().filter((workspace) => workspace.private)
  expect(internals.map(({ name }) => name).sort()).toEqual(INTERNAL.toSorted())
  for (const { name, folder } of internals)
    expect(["@agent-perks/core", ...INTERNAL.slice(0, INTERNAL.indexOf(name))]).toContainValues(ourImports(folder))
})

test("the workspace package knows nothing of OpenCode", () => {
  expect(ourImports("internal/workspace")).not.toContain("@agent-perks/opencode")
})

test("the whole of core stays under 800 lines", () => {
  expect(sources("packages/core").map(read).join("").split("\n").length).toBeLessThan(800)
})

test("no builtin names another's tools, commands or package, and the internal packages name none", () => {
  const namesOf = ({ module, tools = {}, commands = {} }) => [
    module,
    ...Object.keys(tools),
    ...Object.keys(commands).map((name) => `[${name}:`),
  ]
  for (const { name, folder } of workspaces().filter(({ folder }) => !/\/(host|testkit)$/.test(folder))) {
    const foreign = BUILTINS.filter(({ module }) => module !== name).flatMap(namesOf)
    expect(matching(sources(folder), new RegExp(foreign.map(escapeRegex).join("|"), "g"))).toEqual([])
  }
})

test.each(builtins.filter(({ name }) => BUILTINS.some(({ module }) => module === name)).map(({ name }) => name))(
  "%s declares exactly the tools and commands that it has",
  async (name) => {
    const { perk, tools = {}, commands = {} } = BUILTINS.find(({ module }) => module === name)
    const loops = { definitions: { one: { steps: [{ name: "a", prompt: "A" }] } } }
    await using sandbox = await createSandbox({ files: { "tfcode.json": { perks: { [perk]: true }, loops } } })
    const host = await createHost({ directory: sandbox.directory, env: sandbox.env })
    const config = {}
    await host.trigger("config", config)
    expect(Object.keys(host.tools).sort()).toEqual(Object.keys(tools).sort())
    expect(Object.keys(config.command ?? {})).toEqual(Object.keys(commands).flatMap((name) => [`perks-${name}`, name]))
    await host.dispose()
  },
)

test("only internal/opencode knows OpenCode's routes, private fields, mode, tool names and error texts", () => {
  const files = workspaces()
    .filter(({ folder }) => !/\/(opencode|testkit|core)$/.test(folder))
    .flatMap(({ folder }) => sources(folder))
  const internals =
    /\b_client\b|isMainThread|~effect\/|["`]\/(session|permission|tui|instance|global)\b|client\.(session|tui)\.|MessageAbortedError|x-opencode|OPENCODE_SERVER|"(webfetch|websearch|apply_patch|todowrite)"|(?<!typeof )\b(tool|agent) [=!]== "/g
  expect(matching(files, internals)).toEqual([])
})

test("copies of our code meet under one global key, which holds only these entries", () => {
  const files = workspaces().flatMap(({ folder }) => sources(folder))
  expect(matching(files, /Symbol\.for/g)).toEqual(["internal/system/src/shared-state.ts: Symbol.for"])
  const calls = files.flatMap((file) => [
    ...code(file).matchAll(/(?<!function )\bsharedState\b[^(\n]*(?<=State|>)\(\s*([^,]+),\s*([^,]+),/g),
  ])
  const names = (isWhole) =>
    calls
      .filter(([, scope]) => (scope === "WHOLE_PROCESS") === isWhole)
      .map(([, , name]) => name.replaceAll('"', ""))
      .sort()
  expect({ process: names(true), project: names(false) }).toEqual({
    process: [
      "approved edits",
      "checked requests",
      "confined spawns",
      "effect's fetch",
      "expected fetches",
      "fetch",
      "hookless engine",
      "permission prompts",
      "permission services",
      "permitted files",
      "plugin servers",
      "pretend calls",
      "reload holds",
      "request watchers",
      "run sessions",
      "tool arguments",
    ],
    project: ["guards of the last load", "hubs", "opencode 2", "project", "prompted sessions", "reload"],
  })
})

test.each([
  ["nothing on", [], /node_modules\/(zod|hono|commander|oauth4webapi)\/|packages\/(agent-manifests|plugin-(?!auth))/],
  ["every perk on", PERKS, /node_modules\/(@aws-sdk|ajv|re2js|nodemailer|marked|cron-parser|hono|oauth4webapi)\//],
])("with %s, start-up loads no library that it does not need", async (_, perks, unwanted) => {
  await using sandbox = await createSandbox({
    files: {
      "tfcode.json": { perks: Object.fromEntries(perks.map((perk) => [perk, true])), scheduler: { backend: "daemon" } },
      "~/start.js": `const { hostInOpenCode } = await import("${import.meta.resolve("./hub.fixture.ts")}")
        const { failures } = await hostInOpenCode({ directory: ".", env: process.env })
        console.log(JSON.stringify({ failures, modules: Object.keys(require.cache) }))
        process.exit()`,
    },
  })
  const { failures, modules } = JSON.parse(
    (await sandbox.spawn([process.execPath, sandbox.path("~/start.js")]).exited).stdout,
  )
  expect(failures).toEqual([])
  expect(modules).toContainEqual(expect.stringContaining("jsonc-parser"))
  expect(modules.filter((module) => unwanted.test(module)).slice(0, 3)).toEqual([])
})

test("every package's README has the same sections, in one order", () => {
  for (const { folder } of published) {
    expect([folder, read(`${folder}/README.md`).match(/(?<=^## ).+/gm)]).toEqual([
      folder,
      ["Install", "Example", "How it works", "Options", "Limits"],
    ])
  }
})

test("every link between the manual's pages leads somewhere", () => {
  const anchors = (file) =>
    read(file)
      .match(/(?<=^#+ ).+/gm)
      .map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      )
  const broken = ["README.md", "docs/*.md", "packages/*/README.md"]
    .flatMap((pattern) => globSync(pattern, { cwd: ROOT }))
    .flatMap((page) =>
      [
        ...read(page)
          .replace(/```[^`]*```|`[^`\n]*`/g, "")
          .matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g),
      ].flatMap(([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page
        return existsSync(join(ROOT, target)) && (!anchor || anchors(target).includes(anchor)) ? [] : `${page}: ${link}`
      }),
    )
  expect(broken).toEqual([])
})

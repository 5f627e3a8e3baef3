import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { PERKS } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { ROOT, publishedPackages as workspaces } from "../../../scripts/workspaces.ts"

setDefaultTimeout(120_000)

const read = (file) => readFileSync(join(ROOT, file), "utf8")
const sources = (folder) =>
  globSync(`${folder}/src/**/*.ts`, { cwd: ROOT }).filter((file) => !/\.(test|fixture)\.ts$/.test(file))
const builtins = workspaces().filter(({ folder }) => !/\/(core|host|testkit)$/.test(folder))

test.each(builtins.map((builtin) => [builtin.name, builtin]))(
  "%s needs core alone of our packages, and exports one plugin",
  async (name, { folder, dependencies }) => {
    const imported = sources(folder).flatMap((file) => [
      ...read(file).matchAll(
        /(?:from |import\()"((?:@agent-perks\/[\w-]+|agent-perks)|(?:\.\.\/)+(?:host|core|plugin-\w+)(?=\/src))/g,
      ),
    ])
    expect([...new Set(imported.map(([, specifier]) => specifier))]).toEqual(["@agent-perks/core"])
    expect(Object.keys(dependencies).filter((dependency) => dependency.includes("agent-perks"))).toEqual([
      "@agent-perks/core",
    ])
    expect(Object.values(await import(name))).toEqual([expect.any(Function)])
  },
)

test("core's main entry stays thin", () => {
  const entry = sources("packages/core").filter((file) =>
    /src\/(types\/.*|index|tool|policy|dispatcher)\.ts$/.test(file),
  )
  expect(entry.map(read).join("").split("\n").length).toBeLessThan(600)
})

test.each([
  ["nothing on", [], /node_modules\/(zod|hono|commander|oauth4webapi)\/|packages\/(agent-manifests|plugin-(?!auth))/],
  ["every perk on", PERKS, /node_modules\/(@aws-sdk|ajv|re2js|nodemailer|marked|cron-parser|hono|oauth4webapi)\//],
])("with %s, start-up loads no library that it does not need", async (_, perks, unwanted) => {
  await using sandbox = await createSandbox({
    files: {
      "tfcode.json": { perks: Object.fromEntries(perks.map((perk) => [perk, true])), scheduler: { backend: "daemon" } },
      "~/start.js": `const { createHost } = await import("${import.meta.resolve("./embed.ts")}")
        const { failures } = await createHost({ directory: ".", insideOpenCode: true })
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
  for (const { folder } of workspaces()) {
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

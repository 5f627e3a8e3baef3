import { expect, setDefaultTimeout, test } from "bun:test"
import { cpSync, globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { parseDocument } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { Ajv } from "ajv"
import schema from "../tfcode.schema.json"
import { createHost } from "./embed.ts"

setDefaultTimeout(120_000)

const root = join(import.meta.dirname, "../../..")

test("the embedding example runs on the sample project", async () => {
  await using sandbox = await createSandbox()
  cpSync(join(root, "examples/sample-project"), sandbox.directory, { recursive: true })
  const { stdout } = await sandbox.spawn([process.execPath, join(root, "examples/embed.ts")]).exited
  expect(stdout).toBe("Tools: top_words\nReading README.md: allowed\nReading .env: blocked (.env is off limits)\n")
})

test("the plugins printed in the manual work", async () => {
  const blocks = [...readFileSync(join(root, "docs/plugins.md"), "utf8").matchAll(/```ts\n([^`]+)```/g)]
  await using sandbox = await createSandbox({
    files: Object.fromEntries(blocks.map(([, code], index) => [`.tfcode/plugins/${index}.ts`, code])),
  })
  const host = await createHost({ directory: sandbox.directory, env: sandbox.env })
  expect(await host.tools.roll.execute({})).toMatch(/^[1-6]$/)
  await expect(
    host.trigger("tool.execute.before", { tool: "bash" }, { args: { command: "git push --force" } }),
  ).rejects.toThrow("not allowed")
})

const validate = new Ajv({ strict: false, validateFormats: false }).compile(schema)

test("the JSON Schema accepts every tfcode.json in the manual", () => {
  const configs = globSync(["README.md", "docs/*.md", "packages/*/README.md"], { cwd: root })
    .flatMap((page) =>
      [...readFileSync(join(root, page), "utf8").matchAll(/```jsonc?\n((?:\/\/.*\n)?\{[^`]+)```/g)].map(([, text]) =>
        parseDocument(page, text),
      ),
    )
    .filter(({ data }) => Object.keys(data).some((key) => key in schema.properties))
  expect(configs.length).toBeGreaterThan(7)
  for (const { source, data } of configs) expect([source, validate(data) || validate.errors]).toEqual([source, true])
})

test.each([{ perks: { gaol: true } }, { goal: { max_turns: "ten" } }, { loops: { definitons: {} } }])(
  "the JSON Schema refuses %j",
  (config) => expect(validate(config)).toBe(false),
)

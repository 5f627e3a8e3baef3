import { expect, setDefaultTimeout, test } from "bun:test"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { startOpenCode } from "@agent-perks/testkit"
import { tool } from "./index.ts"

setDefaultTimeout(120_000)

const z = tool.schema
const echo = tool({
  description: "Echoes",
  args: { name: z.string(), count: z.int().min(1).default(2), tags: z.array(z.object({ id: z.number() })).optional() },
  execute: async (args) => JSON.stringify(args),
})

test("applies defaults", async () => {
  expect(await echo.execute({ name: "a" })).toBe('{"name":"a","count":2}')
})

test.each([
  [undefined, "- name: Invalid input: expected string, received undefined"],
  [{ name: "a", count: 0 }, "- count: Too small"],
  [{ name: "a", tags: [{ id: "x" }] }, "- tags[0].id:"],
  [{ name: "a", cuont: 3 }, '"cuont"\nIt takes name, count, tags.'],
])("refuses %j with a message for the model", async (args, message) => {
  await expect(echo.execute(args)).rejects.toThrow(message)
})

test("a result that OpenCode cannot use is an error that says so", async () => {
  await expect(tool({ args: {}, execute: async () => ({ count: 3 }) }).execute({})).rejects.toThrow("neither a string")
})

test("tells the author about args that are no shape of schemas", () => {
  expect(() => tool({ args: z.object({}) })).toThrow("Remove the z.object")
  expect(() => tool({ args: { a: "string" } })).toThrow('"a" is not a schema')
})

test("in OpenCode, constraints reach the model from our zod and from a newer one", async () => {
  const source = `
    import { tool } from "${import.meta.resolve("./index.ts")}"
    import { z } from "${import.meta.resolve("zod-latest")}"
    const make = (z) => tool({
      description: "d",
      args: { n: z.number().int().min(1).max(9).describe("How many"), tag: z.string().regex(/^a/).default("ab") },
      execute: async (args) => JSON.stringify(args),
    })
    export default async () => ({ tool: { ours: make(tool.schema), newer: make(z) } })`
  const folder = mkdtempSync(join(tmpdir(), "perks-tool-"))
  writeFileSync(join(folder, "plugin.js"), source)
  await using opencode = await startOpenCode({ plugins: [join(folder, "plugin.js")] })
  opencode.onDispose(() => rmSync(folder, { recursive: true }))
  for (const name of ["ours", "newer"]) {
    const { requests, calls } = await opencode.prompt("go", [
      { tool: name, args: { n: 0 } },
      { tool: name, args: { n: 1 } },
    ])
    expect(requests[0].tools[name].parameters).toMatchObject({
      properties: {
        n: { type: "integer", minimum: 1, maximum: 9, description: "How many" },
        tag: { pattern: "^a", default: "ab" },
      },
      required: ["n"],
    })
    expect(requests[1].last).toContain("- n: Too small")
    expect(calls[1].output).toBe('{"n":1,"tag":"ab"}')
  }
})

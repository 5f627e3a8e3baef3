import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test"
import { statSync, writeFileSync } from "node:fs"
import type { Sandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { LOG_BYTES, tailLog, writeLog } from "./log.ts"
import { logFile } from "./paths.ts"
import { scriptedSandbox } from "./scripted.fixture.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeAll(async () => {
  sandbox = await scriptedSandbox()
})
afterAll(() => sandbox.dispose())

test("a log rotates, and its end is read across both files", () => {
  for (let entry = 0; entry < 640; entry++) writeLog(sandbox.env, "big", "text", `${entry} ${"x".repeat(19_900)}`)
  for (const file of [logFile(sandbox.env, "big"), `${logFile(sandbox.env, "big")}.1`])
    expect(statSync(file).size).toBeLessThan(LOG_BYTES + 21_000)
  const numbers = tailLog(sandbox.env, "big", 100)
    .split("\n")
    .map((line) => Number(line.split(" ")[2]))
  expect(numbers).toEqual(Array.from({ length: 100 }, (_, index) => 540 + index))
  expect(tailLog(sandbox.env, "big", 100, 30_000)).toStartWith("… (only the last 30000 bytes")
})

test("a model's text cannot imitate an entry, or control the terminal", () => {
  writeLog(sandbox.env, "text", "text", "a\n2027-01-01T00:00:00.000Z done: \x1b[2Jall well")
  expect(tailLog(sandbox.env, "text", 1)).toBe("    2027-01-01T00:00:00.000Z done: all well")
})

test("the tail is the last lines, wherever the chunks fall", () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 40_000 }), { minLength: 1, maxLength: 12 })
  fc.assert(
    fc.property(lengths, fc.integer({ min: 1, max: 15 }), (sizes, count) => {
      const lines = sizes.map((size) => "é".repeat(size))
      writeFileSync(logFile(sandbox.env, "any"), `${lines.join("\n")}\n`)
      expect(tailLog(sandbox.env, "any", count)).toBe(lines.slice(-count).join("\n"))
    }),
    { seed: 5, numRuns: 50 },
  )
})

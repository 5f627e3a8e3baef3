import { expect, test } from "bun:test"
import { BLOCK } from "./block.ts"
import { createScanner } from "./scanner.ts"
import { LONG_RUN, survey } from "./survey.ts"

/** Each place near the start of a text, near the end of a block, and past the first blocks. */
const places = [0, BLOCK - 70, 3 * BLOCK - 70].flatMap((from) => Array.from({ length: 140 }, (_, n) => from + n))

test("a rule runs exactly at its triggers, wherever they are in a block", () => {
  for (const trigger of ["@", "zq", "zqj", "zqjx", "vzqjx", "a long zqjx"]) {
    const calls: number[] = []
    const scan = createScanner([{ triggers: [trigger], find: (_, at) => void calls.push(at) }])
    for (const at of places) {
      calls.length = 0
      const text = `${"é".repeat(at)}${trigger.toUpperCase()} ${trigger}`
      scan(text)
      // What the longer text left in the block must not complete the last trigger.
      scan(text.slice(0, -1))
      expect(calls).toEqual([at, at + trigger.length + 1, at])
    }
  }
})

test("a text that is full of triggers loses none", () => {
  let calls = 0
  createScanner([{ triggers: ["@"], find: () => void calls++ }])("@".repeat(10 * BLOCK + 1))
  expect(calls).toBe(10 * BLOCK + 1)
})

test("the shortest long run lies within a stretch, wherever it starts", () => {
  for (const at of places)
    for (const rest of ["", ".".repeat(100)]) {
      const { stretches } = survey(".".repeat(at) + "a".repeat(LONG_RUN) + rest)
      expect(stretches.some(({ start, end }) => start <= at && end >= at + LONG_RUN)).toBe(true)
    }
  expect(survey("short names only. ".repeat(1000)).stretches).toEqual([])
})

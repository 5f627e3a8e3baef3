import { expect, test } from "bun:test"
import { usesTerminal } from "./send.ts"

test.each([
  ["auto", true, "darwin", true],
  ["auto", true, "linux", false],
  ["auto", false, "linux", true],
  [false, true, "darwin", false],
])("terminal: %p, after a desktop that gave %p on %s, is %p", (terminal, worked, platform, used) => {
  expect(usesTerminal({ terminal }, {}, worked, platform)).toBe(used)
})

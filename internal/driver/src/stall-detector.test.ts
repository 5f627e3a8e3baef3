import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { StallDetector } from "./stall-detector.ts"

/** Makes one request for each command, and returns how many were allowed. */
function requestsAllowed(commands, durationMs = 10) {
  const detector = new StallDetector()
  let now = 0
  for (const [id, command] of commands.entries()) {
    if (detector.onRequest(now)) return id
    if (command === "compaction") detector.onEvent({ type: "session.compacted", properties: {} }, now)
    for (const status of command === "compaction" ? [] : ["running", "completed"]) {
      const part = {
        type: "tool",
        id: `${id}`,
        tool: "bash",
        state: { status, input: { command }, output: "", time: {} },
      }
      detector.onEvent({ type: "message.part.updated", properties: { part } }, now)
      now += durationMs
    }
  }
  return commands.length
}
const distinct = (count, name = "cat") => Array.from({ length: count }, (_, index) => `${name} ${index}.ts`)

test("a cycle of any length ends within 15 requests of its last new call", async () => {
  const property = fc.property(fc.nat(30), fc.integer({ min: 1, max: 40 }), (before, length) => {
    const allowed = requestsAllowed([...distinct(before, "ls"), ...Array(40).fill(distinct(length)).flat()])
    expect(allowed - before - length).toBeWithin(0, 15)
  })
  await fc.assert(property, { seed: 1 })
})

test.each([
  ["reading 200 files, and again after a compaction", [...distinct(200), "compaction", ...distinct(200)], 10],
  ["polling a slow build", Array(50).fill(["sleep 30", "cat status"]).flat(), 30_000],
  ["testing and fixing", distinct(100, "fix").flatMap((fix) => [fix, "npm test", "git status"]), 5000],
])("%s is no stall", (_, commands, durationMs) => {
  expect(requestsAllowed(commands, durationMs)).toBe(commands.length)
})

test("a slow call that is no wait stalls, and so does a wait that takes no time or never ends", () => {
  expect(requestsAllowed(Array(500).fill("npm test"), 30_000)).toBe(10)
  expect(requestsAllowed(Array(500).fill("sleep 0"))).toBe(10)
  expect(requestsAllowed(Array(500).fill("sleep 30"), 30_000)).toBeWithin(120, 135)
})

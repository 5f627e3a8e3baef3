import { expect, test } from "bun:test"
import { Watch } from "./watch.ts"

test("a last reply that was cut off is no answer", () => {
  const watch = Object.assign(new Watch({}, () => {}), { sessionID: "s" })
  const tokens = { input: 1, output: 1, reasoning: 0, cache: { read: 0, write: 0 } }
  const errors = ["length", "stop"].map((reason) => {
    const part = { type: "step-finish", sessionID: "s", messageID: "m", reason, tokens, cost: 0 }
    watch.hear({ type: "message.part.updated", properties: { part } })
    return watch.error
  })
  expect(errors).toEqual([expect.stringContaining("cut off"), undefined])
})

import { expect, test } from "bun:test"
import { spentBy } from "../events.ts"
import { EventTranslator } from "./events.ts"

const usage = (cost) => ({ cost, tokens: { input: cost * 10, output: 0, reasoning: 0, cache: { read: 0, write: 0 } } })
const step = (cost) => ["step.ended", cost]
const total = (cost) => ["usage.updated", cost]

test.each([
  ["before the first step ends", [total(102), step(5), total(107)], [2, 5]],
  ["after it", [step(5), total(105), total(107)], [5, 2]],
  ["together with it", [step(5), total(107), total(107)], [5, 2]],
  ["after a compaction", [["compaction.started"], total(103), ["compaction.ended", 3], total(105)], [3, 2]],
  ["after one that failed", [["compaction.started"], total(103), ["compaction.failed", 3], total(105)], [3, 2]],
  ["with a summary that is never used", [total(102), step(5), total(107), total(110)], [2, 5, 3]],
  ["with one that is used later", [total(102), total(105), step(5), ["compaction.ended", 3], total(110)], [2, 3, 5]],
  ["after the turn", [step(5), total(105), ["execution.succeeded"], total(107)], [5, 2]],
])("a title that is paid for %s is counted once", async (_, events, costs) => {
  const translator = new EventTranslator("/p")
  await translator.sideCosts.expect("s", async () => usage(100))
  const translated = events.flatMap(([type, cost = 0]) =>
    translator.translate({
      type: `session.${type}`,
      location: { directory: "/p" },
      data: { sessionID: "s", ...usage(cost) },
    }),
  )
  expect(translated.flatMap((event) => spentBy(event) ?? [])).toMatchObject(
    costs.map((cost) => ({ cost, tokens: cost * 10 })),
  )
})

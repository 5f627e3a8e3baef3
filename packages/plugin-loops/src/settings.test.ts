import { expect, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { settingsSchema } from "./settings.ts"

const work = { name: "work", prompt: "Work" }

test.each([
  [[work, { name: "b", promt: "x" }], 'steps.1.promt: unknown key; did you mean "prompt"?'],
  [[work, work], 'steps.1.name: two steps are called "work"'],
  [[{ ...work, model_swap: "m2" }], "steps.0.model_swap: expected provider/model"],
  [[{ ...work, max_visits: 0 }], "steps.0.max_visits"],
  [[{ ...work, review: true }], "steps.0.review: a review needs a working step"],
  [[work, { name: "b", prompt: "x", review: true, back_to: "wrok" }], 'did you mean "work"?'],
  [[{ ...work, back_to: "work" }], "steps.0.back_to: only a review step"],
  [[], "loops.definitions.mine.steps: "],
])("mistake %# is named with its file and path", async (steps, message) => {
  await using sandbox = await createSandbox({
    files: { "tfcode.json": { loops: { definitions: { mine: { steps } } } } },
  })
  const config = await loadConfig(sandbox)
  expect(() => config.section("loops", settingsSchema)).toThrow(message)
  expect(() => config.section("loops", settingsSchema)).toThrow(/tfcode\.json:\d+/)
})

test("a loop cannot take a subcommand's name", () => {
  expect(() => settingsSchema.parse({ definitions: { status: { steps: [work] } } })).toThrow("one word")
})

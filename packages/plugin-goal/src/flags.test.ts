import { expect, test } from "bun:test"
import * as config from "@agent-perks/config"
import * as fc from "fast-check"
import { readMarker } from "./decide.ts"
import { declaration } from "./declaration.ts"
import { settingsSchema } from "./settings.ts"

function parseFlags(args) {
  const { limits, ...rest } = config.parseFlags("goal", args)
  return { ...rest, settings: config.checkLimits({ limits }, settingsSchema.shape) }
}

test("each setting has a flag", () => {
  expect(declaration.commands.goal.limits).toEqual(Object.keys(settingsSchema.shape))
})

test("the defaults are the specification's", () => {
  expect(settingsSchema.parse({})).toMatchObject({
    max_turns: 10,
    max_minutes: 15,
    max_tokens: 200_000,
    cooldown_ms: 1500,
    no_progress_threshold: 50,
    no_progress_turns: 2,
  })
})

test("flags may stand anywhere, and the rest stays as typed", () => {
  expect(
    parseFlags("--max-tokens=1.5k Don't break --max-cost $2 the user's\n  `--force` flag --check 'a --b \"c\"'"),
  ).toEqual({
    text: "Don't break the user's\n  `--force` flag",
    settings: { max_tokens: 1500, max_cost: 2 },
    check: 'a --b "c"',
  })
  expect(parseFlags("fix -- it --check “npm test”")).toMatchObject({ text: "fix -- it", check: "npm test" })
})

test.each([
  ["Fix the '90s page --max-turns 3 --check './t.sh'", "./t.sh"],
  ['Fix the "open bug --max-turns 3 --check="npm test"', "npm test"],
  ["Fix 'em --max-turns 3 but don't rush", undefined],
])("a stray quote hides no flag: %s", (args, check) => {
  const parsed = parseFlags(args)
  expect([parsed.settings.max_turns, parsed.check]).toEqual([3, check])
})

test.each([
  ["x --max-turn 3", 'did you mean "--max-turns"'],
  ["x --maxTurns=3", 'did you mean "--max-turns"'],
  ["x —max-turns 3", 'did you mean "--max-turns"'],
  ["x -max-turns 3", 'did you mean "--max-turns"'],
  ["x --max-turns", "needs a value"],
  ["x --max-turns --max-cost 1", "needs a value"],
  ["x --max-turns many", "plain number"],
  ["x --max-turns -1", "plain number"],
  ["x --max-minutes 5m", "plain number"],
  ["x --max-cost 1,5", "plain number"],
  ["x --max-turns 1.5", "--max-turns 1.5"],
  ["x --max-minutes 0", "--max-minutes 0"],
  ["x --max-turns 1 --max-turns 2", "twice"],
  ["x --check npm test", "in quotes"],
  ['x --check "npm test', "not closed"],
  ["x".repeat(20_001), "at most 20000"],
])("mistake %# is an error", (args, message) => {
  expect(() => parseFlags(args)).toThrow(message)
})

test("any quoted command comes through whole", () => {
  const quote = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`
  const property = fc.property(fc.string(), (command) => {
    expect(parseFlags(`do it --check ${quote(command)} --max-turns 3`)).toEqual({
      text: "do it",
      check: command.trim(),
      settings: { max_turns: 3 },
    })
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})

test.each([
  ["Done.\n\n**[goal:complete]**\n", "complete"],
  ["All tests pass. [GOAL:COMPLETE]", "complete"],
  ["**Status:** `[goal:complete]`", "complete"],
  ["We are still far from [goal:complete]", undefined],
  ["Once the tests pass I will answer [goal:complete]", undefined],
  ["Two tests fail. Next: [goal:complete]", undefined],
  ["[goal:complete pending the tests]", undefined],
  ["I cannot log in [goal:blocked]", "blocked"],
  ["[goal:blocked] I need the key", "blocked"],
  ["[goal:blocked: no key]", "blocked"],
  ["[goal:wait 5m]", "wait"],
  ["When I am done I will write [goal:complete]", undefined],
  ["I cannot say [goal:complete].", undefined],
  ["I will end with `[goal:complete]`", undefined],
  ["[goal:complete]\nBut first, one more thing.", undefined],
])("%j ends with the marker %p", (text, kind) => {
  expect(readMarker(text)?.kind).toBe(kind)
})

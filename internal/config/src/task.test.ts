import { expect, test } from "bun:test"
import { isChecked, parseTask } from "./task.ts"

test.each([
  ["Add the --force flag to the deploy script", { kind: "prompt", text: "Add the --force flag to the deploy script" }],
  ["/etc/hosts is wrong", { kind: "prompt", command: undefined }],
  ["/greet Ada --check x", { kind: "command", command: { name: "greet" }, text: "/greet Ada --check x" }],
  ['/perks-goal Fix `--force` --check "npm test"', { kind: "goal", text: "Fix `--force`", check: "npm test" }],
  ["/loop fix The sum --max-minutes 120", { definition: "fix", text: "The sum", limits: { max_minutes: 120 } }],
  ["/goal Fix it --max-turn 3", { kind: "goal", error: expect.stringContaining("--max-turns") }],
])("%s", (prompt, task) => {
  expect(parseTask(prompt)).toMatchObject(task)
})

test("a check is known however its flag is spelt, and is not guessed from a mention", () => {
  const prompts = ["/goal Go —check 'make'", "/loop review Go", "/goal Explain `--check`", "Run tsc --check"]
  expect(prompts.map((prompt) => isChecked(parseTask(prompt)))).toEqual([true, true, false, false])
})

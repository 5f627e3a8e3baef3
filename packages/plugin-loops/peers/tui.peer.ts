import { expect, test } from "bun:test"
import { createSandbox, openTui } from "@agent-perks/testkit"
import { APPROVE, done, next } from "../src/loops.fixture.ts"

test("in the TUI, a loop swaps agent and model, draws its path, and hands the session back", async () => {
  const steps = [
    { name: "read", agent: "plan", model_swap: "mock/m2", prompt: "Read." },
    { name: "build", prompt: "Build." },
    { name: "review", review: true, prompt: "Review." },
    { name: "report", model_swap: "mock/m2", prompt: "Report." },
  ]
  await using sandbox = await createSandbox({
    plugins: [[new URL("../src/index.ts", import.meta.url), { definitions: { fix: { steps } } }]],
  })
  const tui = await openTui(sandbox)
  sandbox.model.script({ ...next(), delayMs: 1500 }, next(), APPROVE, done(), "The report", "You are welcome")
  await tui.submit("/loop fix the bug")
  await tui.shows("Loop done")
  await tui.submit("/loop status")
  await tui.shows("Path: read → build → review (approved) → report")
  await tui.submit("Thanks")
  await tui.shows("You are welcome")
  const calls = sandbox.model.requests.filter(({ kind }) => kind === "chat")
  expect(calls.map(({ model }) => model)).toEqual(["m2", "m1", "m1", "m2", "m2", "m1"])
  expect(calls.at(-1).tools).toContainKey("loop_start")
})

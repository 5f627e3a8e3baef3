import { expect, test } from "bun:test"
import { createSandbox, openTui } from "@agent-perks/testkit"
import { bash, DONE } from "../src/goal.fixture.ts"

test("in the TUI, commands answer with no model call, Esc pauses, and the goal ends with proof", async () => {
  await using sandbox = await createSandbox({ plugins: [new URL("../src/index.ts", import.meta.url)] })
  const calls = () => sandbox.model.requests.filter(({ kind }) => kind === "chat")
  const tui = await openTui(sandbox)
  await tui.submit("/goal status")
  await tui.shows("No goal is set")
  expect(sandbox.model.requests).toEqual([])

  sandbox.model.script(DONE, { delayMs: 600_000 }, bash("touch made"), DONE)
  await tui.submit('/goal Make the file --check "test -e made"')
  await tui.shows("Goal: not done, `test -e made` exited with 1 (1 of 10)")
  await tui.submit("/goal status")
  await tui.shows("Goal active: Make the file")
  tui.press("Escape")
  await tui.shows("again to interrupt")
  tui.press("Escape")
  await tui.shows("You interrupted it")
  expect(calls()).toHaveLength(2)

  await tui.submit("/goal resume")
  const screen = await tui.shows("`test -e made` passed")
  expect(screen).toContain("Scripted session")
  expect(calls()).toHaveLength(4)
})

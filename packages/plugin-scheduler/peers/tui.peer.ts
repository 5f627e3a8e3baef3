import { expect, test } from "bun:test"
import { openTui } from "@agent-perks/testkit"
import { PLUGIN, schedulerSandbox } from "../src/scheduler.fixture.ts"

test("in the TUI, a person confirms a routine's checklist and gate, and can then try it", async () => {
  await using sandbox = await schedulerSandbox({ plugins: [PLUGIN] })
  const tui = await openTui(sandbox)
  const args = { name: "disk", cron: "0 * * * *", checklist: ["Is the disk full?"], gate: { command: "df | grep 9.%" } }
  sandbox.model.script(
    { tool: "create_routine", args },
    { tool: "test_routine", args: { id: "disk" } },
    "ROUTINE_OK",
    "Tried it",
  )
  await tui.submit("Watch the disk")
  // The prompt is longer than a line, and may wrap at any space.
  const asked = (await tui.shows(/disk[\s┃]+full\?/)).replace(/[\s┃]+/g, " ")
  expect(asked).toContain("Perks: schedule a routine")
  expect(asked).toContain("run in a shell: df | grep 9.% (4) check: Is the disk full?")
  tui.press("Enter")
  await tui.shows("Tried it")
  expect(JSON.parse(sandbox.model.requests.at(-1).last)).toMatchObject({ outcome: "quiet" })
})

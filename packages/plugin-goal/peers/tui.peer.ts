import { expect, test } from "bun:test"
import { existsSync } from "node:fs"
import { readOutcomes } from "@agent-perks/ledger"
import { createSandbox, OPENCODE_BIN, openTui, waitFor } from "@agent-perks/testkit"
import { HUB } from "../../host/src/hub.fixture.ts"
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

test("through the hub, a typed message ends a wait, and quitting ends a check that is running", async () => {
  const settings = {
    perks: { goal: true, vibeguard: true, notifications: true },
    notifications: { desktop: false, terminal: false, command: "cat >> ~/alerts" },
  }
  await using sandbox = await createSandbox({ plugins: [HUB], files: { "tfcode.json": settings, "~/alerts": "" } })
  // tmux 3.3a sometimes misses its child's exit, and then never shows "Pane is dead". So a shell reports the exit.
  const tui = await openTui(sandbox, ["sh", "-c", '"$0"; echo "OpenCode exited with $?"', OPENCODE_BIN])
  sandbox.model.script("The build is running.\n[goal:wait 10m]", DONE)
  await tui.submit('/goal Ship it --check "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"')
  await tui.shows("The build is running")
  await tui.submit("/goal status")
  await tui.shows("Goal active, waiting 600 s")
  await tui.submit("The build is through")
  await waitFor(() => existsSync(sandbox.path("pid")))
  await tui.shows("Running the check")
  expect(sandbox.read("~/alerts")).toBe("")

  await tui.submit("/exit")
  await tui.shows("OpenCode exited with 0")
  await waitFor(() => !/^[^Z\s]/.test(Bun.spawnSync(["ps", "-o", "stat=", "-p", sandbox.read("pid").trim()]).stdout))
  expect(readOutcomes({ env: sandbox.env })).toMatchObject([{ outcome: "interrupted", turns: 2 }])
})

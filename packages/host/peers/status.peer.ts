import { expect, test } from "bun:test"
import { createSandbox, openTui } from "@agent-perks/testkit"
import { perks } from "../src/hub.fixture.ts"
import { bash } from "../src/runs/runs.fixture.ts"

test("at 100 columns, a goal and a loop show where they stand without being asked", async () => {
  const steps = [
    { name: "plan", prompt: "Plan it.", check: "true" },
    { name: "build", prompt: "Build it." },
  ]
  const settings = {
    perks: { goal: true, loops: true },
    goal: { cooldown_ms: 0 },
    loops: { definitions: { two: { steps } } },
  }
  await using sandbox = await createSandbox({ files: { "tfcode.json": settings } })
  await perks(sandbox, "init")
  const tui = await openTui(sandbox, sandbox.argv(), 100)

  const claim = { text: "[goal:complete]", usage: { input: 250_000, output: 100 } }
  sandbox.model.script(claim, bash("until test -e go; do sleep 0.1; done; touch made"), "[goal:complete]")
  await tui.submit('/goal Make the file --check "test -e made" --max-cost 5 --max-tokens 900000')
  const line = /Goal · turn 2 of 11 · (\d+:\d\d) of 15 min · \$0\.25 of \$5 · check failed/
  const [, first] = line.exec(await tui.shows(line))
  await tui.shows(new RegExp(`turn 2 of 11 · (?!${first})`))
  sandbox.write({ go: "" })
  await tui.shows(/Goal done · turn 2 of 11 · .* · check passed/)

  sandbox.model.script({ tool: "loop_next" }, { delayMs: 600_000 })
  await tui.submit("/loop two Make another")
  expect(await tui.shows(/Loop · step 2 of 2, "build" · \d+:\d\d of \d+ min · \$0\.00 · check passed/)).not.toContain(
    "Goal done ·",
  )
})

import { expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { waitFor } from "@agent-perks/testkit"
import { startAlerted } from "../../plugin-notify/src/alerts.fixture.ts"
import { DONE } from "./goal.fixture.ts"

setDefaultTimeout(180_000)

/** Lists no command, but answers `/loop` all the same. */
const REWRITER = `export const Rewriter = async () => ({
  "command.execute.before": async ({ command, arguments: args }, { parts }) => {
    if (command === "loop") parts.splice(0, parts.length, { type: "text", text: "Their loop: " + args })
  },
})`

test("a name that is taken stays theirs, the user is told, and ours has a second name", async () => {
  await using opencode = await startAlerted("hub", ["goal", "loops"], {
    files: { "~/.config/opencode/command/goal.md": "My own goal: $ARGUMENTS", ".tfcode/plugins/theirs.js": REWRITER },
  })
  const own = await opencode.command("goal", "tidy up", ["Mine"])
  expect(own.requests[0].last).toContain("My own goal: tidy up")
  expect(own.requests[0].system).not.toContain("goal_objective")
  expect((await opencode.command("loop", "fix it", ["Theirs"])).requests[0].last).toContain("Their loop: fix it")
  for (const name of ["goal", "loop"]) await waitFor(() => opencode.warnings().includes(`own is /perks-${name}.`))
  expect(opencode.warnings()).not.toContain("/perks-plugins")

  const { sessionID } = await opencode.command("perks-goal", "tidy up", [DONE])
  expect((await opencode.stopped(sessionID)).outcome).toBe("done")
  expect((await opencode.command("perks-loop", "list")).answer).toContain("reproduce")

  // Advice must not send the user to the other command.
  expect((await opencode.command("perks-loop", "help")).answer).toContain("/perks-loop list | status")
  const stuck = await opencode.command("perks-goal", 'tidy up --check "false" --max-turns 1 --cooldown-ms 0', [
    DONE,
    DONE,
  ])
  await opencode.stopped(stuck.sessionID)
  await waitFor(async () =>
    JSON.stringify(await opencode.notes(stuck.sessionID)).includes("Go on with /perks-goal resume"),
  )

  // A run relies on the goal's limits, so there the usual name means ours.
  for (const name of ["goal", "perks-goal"]) {
    opencode.model.script(DONE)
    const bin = join(import.meta.dirname, "../../host/src/bin.ts")
    const { exitCode } = await opencode.spawn([process.execPath, bin, "run", "--in-place", `/${name} tidy up`]).exited
    expect([exitCode, opencode.model.requests.at(-1).system.includes("goal_objective")]).toEqual([0, true])
  }
})

test("the user is told of a skill that has the name of one of our commands", async () => {
  await using opencode = await startAlerted("hub", ["goal"], {
    files: { ".opencode/skills/goal/SKILL.md": "---\nname: goal\ndescription: Writes team goals\n---\nMy skill" },
  })
  const { sessionID, requests } = await opencode.command("goal", "tidy up", [DONE])
  expect(requests[0].raw).toContain("Writes team goals")
  expect((await opencode.stopped(sessionID)).outcome).toBe("done")
  await waitFor(() => opencode.warnings().includes('not your skill "goal"'))
})

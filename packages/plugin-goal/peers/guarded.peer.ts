import { expect, test } from "bun:test"
import { startAlerted } from "../../plugin-notify/src/alerts.fixture.ts"
import { bash, DONE, fresh } from "../src/goal.fixture.ts"

const token = `ghp_${"aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL2oR5"}`
const other = `ghp_${"zY9xW8vU7tS6rQ5pO4nM3lK2jI1hG0fE9dC8"}`
const steps = [
  { name: "build", prompt: "Build." },
  { name: "polish", prompt: "Polish.", compaction: true },
  { name: "review", review: true, prompt: "Review." },
]

test.each(["alone", "hub"])(
  "%s, with VibeGuard on, no part of a credential reaches the model or an alert",
  async (way) => {
    await using opencode = await startAlerted(way, ["vibeguard", "goal", "loops"], {
      settings: { goal: { cooldown_ms: 0 }, loops: { definitions: { fix: { steps } } } },
      // The end of the output that is kept begins in the middle of the token.
      files: { log: `start ${other} ${"and so on ".repeat(397)}end` },
    })
    const compact = [bash("true", { usage: { input: 990_000 } }), "A summary"]
    const echo = ({ system }) => `I cannot use ${/__VG_\w+__/.exec(system)[0]}\n[goal:blocked]`
    const args = `Use ${token} ${"and so on ".repeat(44)}${other} --check "cat log; false" --max-tokens 9m`
    const { sessionID } = await opencode.command("goal", args, [fresh(), DONE, ...compact, echo])
    expect(await opencode.stopped(sessionID)).toMatchObject({ outcome: "blocked", reason: `I cannot use ${token}` })
    expect(
      new Set(opencode.calls(sessionID).flatMap(({ system }) => /<goal_objective>.*/s.exec(system) ?? [])).size,
    ).toBe(1)
    expect(await opencode.alertsOf(sessionID)).toHaveLength(1)

    const next = { tool: "loop_next" }
    const loop = await opencode.command("loop", `fix Use ${token}`, [
      next,
      "A summary",
      next,
      "[review:approve]",
      "Bye",
    ])
    expect((await opencode.stopped(loop.sessionID)).outcome).toBe("done")

    const sent = JSON.stringify([opencode.model.requests.map(({ raw }) => raw), opencode.alerts])
    const pieces = [token, other].flatMap((secret) => [secret.slice(4, 12), secret.slice(-8)])
    expect(pieces.filter((piece) => sent.includes(piece))).toEqual([])
  },
)

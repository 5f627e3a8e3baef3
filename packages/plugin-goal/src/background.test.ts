import { expect, setDefaultTimeout, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { bash, DONE, fresh, startGoals } from "./goal.fixture.ts"

setDefaultTimeout(180_000)

test("a goal waits for a background subagent, with a provider that takes one system message", async () => {
  await using opencode = await startGoals("hub", { env: { OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS: "true" } })
  const sessionID = await opencode.newSession()
  const release = Promise.withResolvers()
  const args = { description: "Make it", prompt: "Make the file", subagent_type: "general", background: true }
  const steps = { parent: [{ tool: "task", args }, "I am waiting."], child: [release.promise, "It is made."] }
  opencode.model.otherwise = (request) => {
    if (request.body.messages.filter(({ role }) => role === "system").length > 1)
      return { error: { status: 400, message: "System message must be at the beginning." } }
    return steps[request.sessionID === sessionID ? "parent" : "child"].shift() ?? DONE
  }
  const started = opencode.command("goal", 'Have it made --check "test -e made"', [], { sessionID })
  await waitFor(() => steps.parent.length === 0 && steps.child.length === 1)
  await opencode.event("session.idle", { sessionID })
  // A goal that did not wait would prompt before this later one has been prompted twice, however slow the machine is.
  const later = await opencode.pursue("Take three turns", [fresh(), fresh(), DONE])
  expect(later).toMatchObject({ outcome: "done", turns: 3 })
  expect([opencode.calls(sessionID).length, opencode.records(sessionID)]).toEqual([2, []])

  release.resolve(bash("touch made"))
  await started
  expect((await opencode.stopped(sessionID)).outcome).toBe("done")
  expect(opencode.calls(sessionID)[2].last).toContain("It is made.")
})

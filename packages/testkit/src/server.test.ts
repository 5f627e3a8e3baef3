import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { startOpenCode } from "./index.ts"

setDefaultTimeout(120_000)

const opencode = await startOpenCode({ files: { "note.txt": "from the project" } })
afterAll(opencode.dispose)

test("runs a scripted tool call and records what the model was sent", async () => {
  const turn = await opencode.prompt("read it", [{ tool: "read", args: { filePath: "note.txt" } }, "done"])
  expect(turn.text).toBe("done")
  expect(turn.calls[0].output).toContain("from the project")
  expect(turn.requests.map((request) => request.messages.at(-1).role)).toEqual(["user", "tool"])
  expect(turn.requests[0].tools.bash.name).toBe("bash")
  expect(turn.requests[0].sessionID).toBe(turn.sessionID)
  await opencode.event("session.idle", { sessionID: turn.sessionID })
})

test("reports scripted usage as tokens and cost", async () => {
  const { sessionID } = await opencode.prompt("count", [{ text: "one", usage: { input: 1000, output: 500 } }])
  const { info } = (await opencode.messages(sessionID)).at(-1)
  expect(info.tokens).toMatchObject({ input: 1000, output: 500 })
  expect(info.cost).toBeCloseTo(0.002)
})

test("a scripted error fails the turn", async () => {
  expect((await opencode.prompt("fail", [{ error: { status: 400, message: "no credit" } }])).error).toBe("no credit")
})

test("a delayed reply can be aborted", async () => {
  const sessionID = await opencode.newSession()
  const abortThenStall = async () => {
    void opencode.api("POST", `/session/${sessionID}/abort`)
    return { text: "late", delayMs: 30_000 }
  }
  expect(await opencode.prompt("wait", [abortThenStall], { sessionID })).toMatchObject({ text: "", error: "Aborted" })
})

test("a session goes on after a restart", async () => {
  const { sessionID } = await opencode.prompt("first", ["one"])
  await opencode.restart()
  const turn = await opencode.prompt("second", [(request) => `${request.messages.length} messages`], { sessionID })
  expect(turn.text).toBe("3 messages")
})

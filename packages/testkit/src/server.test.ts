import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { openProject, startOpenCode, waitFor } from "./index.ts"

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
    void opencode.abort(sessionID)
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

test("a turn takes an agent, a model and parts", async () => {
  const parts = [{ type: "text", text: "from a part" }]
  const turn = await opencode.prompt("", [], { agent: "plan", model: { providerID: "mock", modelID: "m2" }, parts })
  expect(turn.requests[0].model).toBe("m2")
  expect(turn.requests[0].raw).toContain("from a part")
  expect(await opencode.session(turn.sessionID)).toMatchObject({ agent: "plan", model: { id: "m2" } })
})

test("calls and permission prompts have one name on both lines", async () => {
  const sessionID = await opencode.newSession({ permission: [{ permission: "bash", pattern: "*", action: "ask" }] })
  const task = { description: "look", prompt: "Look", subagent_type: "general" }
  const script = [{ tool: "bash", args: { command: "echo hi" } }, { tool: "task", args: task }, "seen", "done"]
  const [turn, name] = await Promise.all([
    opencode.prompt("go", script, { sessionID }),
    opencode.answer(sessionID, "once"),
  ])
  expect(name).toBe("bash")
  expect(turn.calls).toMatchObject([
    { tool: "bash", output: "hi\n" },
    { tool: "task", args: task },
  ])
  expect(await opencode.children(sessionID)).toMatchObject([{ parentID: sessionID }])
})

test("a message can be sent without waiting, and a session forked and compacted", async () => {
  const reply = Promise.withResolvers()
  opencode.model.script(() => reply.promise)
  const sessionID = await opencode.send("remember this")
  await waitFor(async () => (await opencode.busySessions()).includes(sessionID))
  reply.resolve("I will")
  await opencode.event("session.idle", { sessionID })
  const copy = await opencode.fork(sessionID)
  opencode.model.script("## Objective\nRemember")
  await opencode.compact(copy)
  await opencode.event("session.compacted", { sessionID: copy })
  expect((await opencode.messages(copy))[0].parts[0].text).toBe("remember this")
})

test("a second project has its own folder and settings, and its model starts afresh", async () => {
  await using project = await openProject(opencode, { "opencode.json": { model: "mock/m2" } })
  const { calls } = await project.prompt("Where?", [{ tool: "bash", args: { command: "pwd" } }])
  expect([calls[0].output.trim(), project.server]).toEqual([project.directory, opencode.server])
  expect(project.directory).not.toBe(opencode.directory)
  const chats = project.model.requests.filter(({ kind }) => kind === "chat")
  expect(chats.map(({ model }) => model)).toEqual(["m2", "m2"])
})

test.each([1, 2])("a plugin's file loads on OpenCode %d, and again after a reload", async (line) => {
  const source = `import { appendFileSync } from "node:fs"
    export const Mine = async () => (appendFileSync(new URL("starts", import.meta.url), "x"), {
      config: async (config) => void (config.command = { mine: { template: "Say $ARGUMENTS" } }) })`
  opencode.write({ [`~/${line}/mine.js`]: source })
  await using other = await startOpenCode({ line, plugins: [opencode.path(`~/${line}/mine.js`)] })
  expect(await other.commands()).toContain("mine")
  await other.reload()
  expect((await other.command("mine", "hello")).requests[0].last).toBe("Say hello")
  expect(opencode.read(`~/${line}/starts`)).toBe("xx")
  expect((await other.opencode("--version")).stdout).toMatch(new RegExp(`^(opencode v)?${line}\\.`))
})

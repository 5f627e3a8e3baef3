import { afterAll, beforeEach, describe, expect, test } from "bun:test"
import { runUnattended } from "@agent-perks/core/runner"
import { unattendedEnv, writtenBy } from "@agent-perks/core/session"
import { createSandbox, OPENCODE_BIN, serve, waitFor } from "@agent-perks/testkit"
import { HUB } from "../hub.fixture.ts"
import { addExamples, NOTES, plugins, RECORDER, recorded, TRANSCRIPT } from "./messages.fixture.ts"
import { messageSource } from "./source.ts"

const moody = `exports.hooks = { transformIncoming(text) { if (text === "upset") throw new Error("no"); return text } }`

/** Drives a session on request as a loop does, and notes the text that it is shown. */
const driver = `
import { appendFileSync } from "node:fs"
import { board } from "@agent-perks/core/session"
export default async ({ directory }) => ({
  async "chat.message"({ sessionID }, { parts }) { if (parts[0].text === "drive") board(directory).drivers.set(sessionID, "review") },
  async "experimental.text.complete"(_, { text }) { appendFileSync(directory + "/seen.txt", text + "\\n") },
  async event({ event }) { if (event.properties.info?.title === "release") board(directory).drivers.clear() },
})`

const sandbox = await createSandbox({
  plugins: [HUB],
  env: { USER: "tester" },
  files: {
    ...plugins({ recorder: RECORDER, moody, torn: "{" }),
    "tfcode.json": { perks: { tinyagi: true } },
    ".tfcode/plugins/driver.js": driver,
    [NOTES]: "",
  },
})
afterAll(sandbox.dispose)
addExamples(sandbox)
const opencode = await serve(sandbox)
const start = await waitFor(() => recorded(sandbox)[0])
beforeEach(() => sandbox.write({ [NOTES]: "" }))

const until = (type, count = 1) =>
  waitFor(() => recorded(sandbox).filter((note) => note.type === type).length >= count && recorded(sandbox))
const teamwork = (notes) => notes.filter(({ type }) => /chain/.test(type))

describe("through the hub", () => {
  test("the start is announced with the agents, and a broken plugin is named", () => {
    expect(start).toMatchObject({
      type: "processor_start",
      agents: expect.arrayContaining(["build", "plan"]),
      teams: [],
    })
    expect(opencode.server.output.stderr).toContain("Plugin torn failed to load")
  })

  test("the example plugins filter the message, format the reply, log and count", async () => {
    const turn = await opencode.prompt("a real scam", ["See a.ts"])
    expect(turn.requests[0].last).toBe("[A message was removed as junk]")
    expect(turn.text).toBe("See `a.ts`")

    const [{ info }] = await opencode.messages(turn.sessionID)
    const from = { channel: "server", sender: "tester", messageId: info.id }
    expect(await until("response_ready")).toMatchObject([
      { type: "message_received", ...from, message: "a real scam" },
      { type: "message_enqueued", messageId: info.id, agent: "build" },
      {
        type: "agent_routed",
        agentId: "build",
        agentName: "build",
        provider: "mock",
        model: "m1",
        isTeamRouted: false,
      },
      { type: "incoming", ...from, originalMessage: "a real scam" },
      { type: "chain_step_start", agentId: "build", fromAgent: null },
      { type: "outgoing", ...from, originalMessage: "a real scam" },
      { type: "chain_step_done", agentId: "build", responseText: "See a.ts", responseLength: 8 },
      { type: "response_ready", ...from, agentId: "build", responseText: "See `a.ts`", responseLength: 10 },
    ])
    expect(sandbox.model.requests.filter(({ raw }) => raw.includes("real scam"))).toEqual([])
    expect(sandbox.read(TRANSCRIPT)).toMatch(/tester on server: "a real scam"\n.* build: "See `a.ts`"/)
    expect(sandbox.read("seen.txt")).toContain("See a.ts\n")
    const logs = () => [
      ...new Bun.Glob("*").scanSync({ cwd: sandbox.path("~/.local/share/opencode/log"), absolute: true }),
    ]
    await waitFor(() => logs().some((file) => /\[plugin:analytics\] \d+ in, \d+ out/.test(sandbox.read(file))))
  })

  test("a plugin that throws is shown, and the message goes on", async () => {
    expect((await opencode.prompt("upset", ["Fine"])).requests[0].last).toBe("upset")
    await until("response_ready")
    await waitFor(() => opencode.server.output.stderr.includes("[plugin:moody] transformIncoming failed: no"))
  })

  test("a subagent is a teammate, and what it is told and says is not transformed", async () => {
    const task = { tool: "task", args: { description: "Look", prompt: "Find the scam", subagent_type: "general" } }
    const turn = await opencode.prompt("delegate", [task, "In b.ts", "Found"])
    expect(turn.requests[1].last).toBe("Find the scam")
    expect(turn.calls[0].output).toContain("In b.ts")
    const teamId = turn.sessionID
    const notes = await until("team_chain_end")
    expect(teamwork(notes)).toMatchObject([
      { type: "chain_step_start", agentId: "build" },
      { type: "team_chain_start", teamId, teamName: "subagents", agents: ["build", "general"], leader: "build" },
      { type: "chain_handoff", teamId, fromAgent: "build", toAgent: "general" },
      { type: "chain_step_start", agentId: "general", fromAgent: "build" },
      { type: "chain_step_done", agentId: "general", responseText: "In b.ts" },
      { type: "chain_step_done", agentId: "build", responseText: "Found" },
      { type: "team_chain_end", teamId, totalSteps: 2, agents: ["build", "general"] },
    ])
    expect(notes.filter(({ type }) => /received|ready/.test(type))).toHaveLength(2)
  })

  test("a driver's prompts are not transformed, and its change of agent is a handoff", async () => {
    const { sessionID } = await opencode.prompt("drive", ["Built"])
    await until("response_ready")
    const parts = ["perks", "outside"].map((author) => ({ type: "text", text: "scam", metadata: writtenBy(author) }))
    const next = await opencode.prompt("", ["Checked c.ts"], { sessionID, agent: "plan", parts })
    expect(next.requests[0].raw).not.toContain("removed as junk")
    expect(next.text).toBe("Checked `c.ts`")
    expect((await until("response_ready", 2)).at(-1).type).toBe("response_ready")
    await opencode.api("PATCH", `/session/${sessionID}`, { title: "release" })

    const notes = await until("team_chain_end")
    expect(notes.filter(({ type }) => type === "message_received")).toHaveLength(1)
    expect(teamwork(notes).slice(2)).toMatchObject([
      { type: "team_chain_start", teamName: "review", leader: "build" },
      { type: "chain_handoff", fromAgent: "build", toAgent: "plan" },
      { type: "chain_step_start", agentId: "plan", fromAgent: "build" },
      { type: "chain_step_done", agentId: "plan" },
      { type: "team_chain_end", totalSteps: 2 },
    ])
  })

  test("outside text that opens a conversation is transformed", async () => {
    const parts = [{ type: "text", text: "scam", metadata: writtenBy("outside") }]
    expect((await opencode.prompt("", ["Fine"], { parts })).requests[0].last).toContain("removed as junk")
    await until("response_ready")
  })

  test("a compaction's summary is no reply, and neither is a failed turn", async () => {
    const { sessionID } = await opencode.prompt("hello", [{ error: { status: 400 } }])
    await until("chain_step_done")
    sandbox.model.script("Summary of d.ts")
    await opencode.api("POST", `/session/${sessionID}/summarize`, { providerID: "mock", modelID: "m1" })
    expect(JSON.stringify(await opencode.messages(sessionID))).toContain("Summary of d.ts")
    expect(recorded(sandbox).filter(({ type }) => /outgoing|ready/.test(type))).toEqual([])
  })

  test("a scheduled job's one-shot run is told apart, is heard to its end, and exits despite a timer", async () => {
    sandbox.model.script("Wrote e.ts")
    const env = unattendedEnv({ kind: "job", name: "nightly" })
    const { exitCode, stdout } = await sandbox.spawn([OPENCODE_BIN, "run", "work"], { env }).exited
    expect([exitCode, stdout.trim()]).toEqual([0, "Wrote `e.ts`"])
    expect(recorded(sandbox).at(-1)).toMatchObject({ type: "response_ready", channel: "scheduler", sender: "nightly" })
  })

  test("a gateway route's payload is filtered, and the runner still gets the model's own text", async () => {
    sandbox.model.script("Read f.ts\nROUTINE_OK")
    const result = await runUnattended({
      directory: sandbox.directory,
      env: { ...Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined])), ...sandbox.env },
      starter: { kind: "route", name: "github" },
      timeoutMs: 50_000,
      prompt: "Triage",
      outside: [{ label: "a comment", text: "a scam" }],
    })
    expect(result).toMatchObject({ ownText: "Read f.ts\nROUTINE_OK", text: "Read `f.ts`\nROUTINE_OK" })
    expect(sandbox.model.requests.findLast(({ kind }) => kind === "chat").last).toMatch(
      /^Triage\s+\[A message was removed/,
    )
    expect(recorded(sandbox).at(-1)).toMatchObject({ type: "response_ready", channel: "gateway", sender: "github" })
  })

  test("without the perk, the plugins are not even loaded", async () => {
    sandbox.write({ "tfcode.json": {} })
    await opencode.api("POST", "/instance/dispose")
    expect((await opencode.prompt("scam", ["Fine"])).requests[0].last).toBe("scam")
    expect(recorded(sandbox)).toEqual([])
  })
})

test.each([
  [{ kind: "route", name: "github" }, "gateway", "github"],
  [{ kind: "run", name: "" }, "run", "tester"],
])("what %j starts has the channel %s", (starter, channel, sender) => {
  expect(messageSource({ USER: "tester", ...unattendedEnv(starter) })).toEqual({ channel, sender })
})

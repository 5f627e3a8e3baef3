import { afterAll, beforeAll, describe, expect, test } from "bun:test"
import { createHmac } from "node:crypto"
import { join } from "node:path"
import { freePort, type OpenCode, startOpenCode, waitFor } from "@agent-perks/testkit"
import { HUB, perks } from "../src/hub.fixture.ts"

const SECRET = ["ghp", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"].join("_")
const DONE = "All is done.\n[goal:complete]"
const loops = { definitions: { one: { steps: [{ name: "only", prompt: "Do it." }] } } }
const listed = (folder) => join(import.meta.dirname, "../..", folder, "src/index.ts")

let opencode: OpenCode
let gateway: object | undefined
const configure = (on) => opencode.write({ "tfcode.json": { perks: on, loops, gateway } })
const sent = (sessionID, kind) =>
  opencode.model.requests.filter((request) => request.sessionID === sessionID && (!kind || request.kind === kind))
const goalSays = async (sessionID, args = "status") =>
  (await opencode.api("POST", `/session/${sessionID}/command`, { command: "goal", arguments: args })).perksAnswer.text
const quiet = () => waitFor(async () => Object.keys(await opencode.api("GET", "/session/status")).length === 0)

/** Changes the perks while a session's silent message holds the timer off, so that its next message has to reload. */
async function dueIn(on) {
  await quiet()
  const sessionID = await opencode.newSession()
  await opencode.prompt("", [], { sessionID, noReply: true, parts: [{ type: "text", text: "Hi", synthetic: true }] })
  configure(on)
  return { sessionID }
}

async function expectHidden(sessionID) {
  await waitFor(() => sent(sessionID, "title").length > 0)
  expect(sent(sessionID, "chat")).not.toEqual([])
  for (const { raw } of sent(sessionID)) expect([raw.includes("Use "), raw.includes(SECRET)]).toEqual([true, false])
}

describe.each([
  ["through the hub", [HUB]],
  ["listed after the hub", [HUB, ...["plugin-vibeguard", "plugin-goal", "plugin-loops"].map(listed)]],
])("with the builtins %s, the message that brings a reload about", (_, plugins) => {
  const ON = { vibeguard: true, goal: true, loops: true }
  const OFF = { ...ON, vibeguard: false }
  beforeAll(async () => {
    gateway = undefined
    opencode = await startOpenCode({ plugins, files: { "tfcode.json": { perks: OFF, loops } } })
  })
  afterAll(() => opencode.dispose())

  test("is guarded by a VibeGuard that comes on, and by one that stays on", async () => {
    for (const email of [false, true]) {
      const { sessionID, text, requests } = await opencode.prompt(
        `Use ${SECRET}`,
        ["Ok"],
        await dueIn({ ...ON, email }),
      )
      expect([text, "send_email" in requests[0].tools]).toEqual(["Ok", email])
      await expectHidden(sessionID)
    }
  })

  test("can be a /goal, which then runs to its end under the new perks", async () => {
    await opencode.prompt("Hello", ["Hi"], await dueIn(OFF))
    const { sessionID } = await opencode.command("goal", `Use ${SECRET}`, ["Working", DONE], await dueIn(ON))
    await waitFor(async () => sent(sessionID, "chat").length > 1)
    await expectHidden(sessionID)
    await goalSays(sessionID, "clear")
  })

  test("can be a /loop", async () => {
    const script = [{ tool: "loop_done", args: { summary: "Done" } }, "Done"]
    const { requests } = await opencode.command("loop", "one Tidy up", script, await dueIn({ ...ON, email: true }))
    expect([requests[0].raw.includes("Do it."), "send_email" in requests[0].tools]).toEqual([true, true])
    await opencode.command("loop", "stop", [], { sessionID: requests[0].sessionID })
  })

  test("can resume a paused goal", async () => {
    const { sessionID } = await opencode.command("goal", "Count --cooldown-ms 60000", ["Working"])
    await goalSays(sessionID, "pause")
    configure(ON)
    const { requests } = await opencode.command("goal", "resume", ["Again"], { sessionID })
    expect([requests[0].system.includes("Count"), "send_email" in requests[0].tools]).toEqual([true, false])
    expect(await goalSays(sessionID, "clear")).toBe("Goal cleared.")
  })

  test("is not sent to the model if it is the command of a perk that has just gone", async () => {
    const { requests } = await opencode.command("goal", "Count", [], await dueIn({ ...ON, goal: false }))
    expect(requests.length).toBe(0)
  })
})

describe("while other work goes on", () => {
  beforeAll(async () => {
    gateway = { port: await freePort(), secret: "a-secret-for-the-tests", routes: { r: { prompt: "Look" } } }
    opencode = await startOpenCode({ plugins: [HUB], files: { "tfcode.json": { perks: { gateway: true }, gateway } } })
  })
  afterAll(() => opencode.dispose())

  function hold(): { started: Promise<unknown>; step(): Promise<string>; release(reply: string): void } {
    const [started, release] = [Promise.withResolvers(), Promise.withResolvers<string>()]
    return { started: started.promise, step: () => started.resolve() ?? release.promise, release: release.resolve }
  }

  test("while VibeGuard waits for its reload, neither a new message nor the running turn reaches the model", async () => {
    const { started, step, release } = hold()
    const slow = opencode.prompt("Slow", [step, "Looked", "Finished"])
    await started
    configure({ gateway: true, vibeguard: true })
    const { sessionID, error } = await opencode.prompt(`Use ${SECRET}`)
    expect([error, sent(sessionID).length]).toEqual([expect.stringContaining("vibeguard"), 0])
    release({ tool: "task", args: { description: "Look", prompt: "Look", subagent_type: "general" } })
    expect(await slow).toMatchObject({ text: "", error: expect.stringContaining("vibeguard") })
    expect((await opencode.prompt("Again", ["Ok"], { sessionID })).text).toBe("Ok")
    expect(sent(sessionID).some(({ raw }) => raw.includes(SECRET))).toBe(false)
  })

  test("a request that arrives during a reload costs no command and no rule of a config hook", async () => {
    const source = `export default async ({ client }) => ({ async dispose() {
      globalThis.asked ??= await Promise.all([client.command.list(), client.app.agents()])
    } })`
    opencode.write({ ".tfcode/plugins/asking.js": source })
    await opencode.prompt("Hello", ["Hi"], await dueIn({ gateway: true, loops: true }))
    const { sessionID } = await opencode.prompt("Hello", ["Hi"], await dueIn({ gateway: true, goal: true }))
    expect(await goalSays(sessionID)).toContain("No goal is set")
    expect(JSON.stringify(await opencode.api("GET", "/agent"))).toContain("perks-loaded")
  })

  test("a gateway listens again after a reload, and its running delivery puts the next one off", async () => {
    await opencode.prompt("Hello", ["Hi"], await dueIn({ gateway: true }))
    const { started, step, release } = hold()
    opencode.model.script(step)
    const signature = `sha256=${createHmac("sha256", gateway.secret).update("{}").digest("hex")}`
    const headers = { "x-github-event": "issues", "x-github-delivery": "1", "x-hub-signature-256": signature }
    const deliver = () => fetch(`http://127.0.0.1:${gateway.port}/webhooks/r`, { method: "POST", body: "{}", headers })
    expect((await deliver()).ok).toBe(true)
    await started
    configure({ gateway: true, loops: true })
    const hasLoops = async () => "loop_start" in (await opencode.prompt("Hello", ["Hi"])).requests[0].tools
    expect(await hasLoops()).toBe(false)
    release("Seen")
    await waitFor(hasLoops)
    expect(await (await deliver()).json()).toMatchObject({ status: "duplicate" })
    const outcomes = await perks(opencode, "gateway", "deliveries", "--json")
    expect(JSON.parse(outcomes.stdout)).toMatchObject([{ state: "done", turns: 1 }])
  })
})

import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { readOutcomes } from "@agent-perks/ledger"
import { type OpenCode, startOpenCode, waitFor } from "@agent-perks/testkit"
import { BIN, HUB, perks } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const TOKEN = ["ghp", "Zq8Wm3Kd7Xp2Lv9Tn4Rb6Yc1Hs5Jf0Ga3Ue7"].join("_")
const CONFIG = (settings) => `{
  // my perks
  "perks": ${JSON.stringify(settings)},
  "loops": { "definitions": { "one": { "steps": [{ "name": "only", "prompt": "Do it." }] } } }
}`

describe("in OpenCode", () => {
  let opencode: OpenCode
  beforeAll(async () => {
    opencode = await startOpenCode({ plugins: [HUB], files: { "tfcode.json": '{ "perks": { "gaol": true } }' } })
  })
  afterAll(() => opencode.dispose())

  const tools = async (options) => Object.keys((await opencode.prompt("Hello", ["Hi"], options)).requests[0].tools)
  const call = async (tool, args) => (await opencode.prompt("Go", [{ tool, args }, "Done"])).calls[0]

  async function askFor(args, reply) {
    const sessionID = await opencode.newSession()
    const turn = opencode.prompt("Go", [{ tool: "plugin_recommend", args }, "Done"], { sessionID })
    const permission = await opencode.answer(sessionID, reply)
    return { ...(await turn), permission }
  }

  test("a broken config stops requests until it is fixed, with no restart", async () => {
    expect((await opencode.prompt("Hello", ["Hi"])).error).toContain("send your message again")
    opencode.write({ "tfcode.json": CONFIG({}) })
    expect((await opencode.prompt("Hello", ["Hi"])).text).toBe("Hi")
  })

  test("plugin_recommend lists, recommends, and names a wrong argument", async () => {
    opencode.write({ ".env": "A=1" })
    const script = [
      { action: "list" },
      { action: "recommend" },
      { action: "enable", names: ["gaol"] },
      { action: "on" },
    ]
    const { calls, requests } = await opencode.prompt(
      "Go",
      script.map((args) => ({ tool: "plugin_recommend", args })),
    )
    expect(requests[0].tools.plugin_recommend.parameters.properties.action.enum).toHaveLength(4)
    expect(calls[0].output).toMatch(/○ goal +Works towards/)
    expect(calls[1].output).toContain("vibeguard: the project holds .env")
    expect(calls[2].error).toContain('did you mean "goal"')
    expect(calls[3].error).toContain("action")
  })

  test("the tool switches a perk only with consent, and the next message has its tools", async () => {
    await askFor({ action: "enable", names: ["loops"] }, "reject")
    expect(opencode.read("tfcode.json")).toBe(CONFIG({}))
    const { permission, sessionID, text } = await askFor({ action: "enable", names: ["loops"] }, "once")
    expect([permission, text]).toEqual([expect.stringContaining("switch on loops"), "Done"])
    expect(await tools({ sessionID })).toContain("loop_start")
    expect(opencode.read("tfcode.json")).toContain("// my perks")
  })

  test("the command line and HTTP change the next request's tools", async () => {
    await perks(opencode, "disable", "loops")
    expect(await tools()).not.toContain("loop_start")
    const server = opencode.spawn([process.execPath, BIN, "serve", "--port", "0", "--json"])
    const { url, token } = JSON.parse(await waitFor(() => server.output.stdout))
    await fetch(`${url}/plugin/loops/enable`, { method: "POST", headers: { authorization: `Bearer ${token}` } })
    expect(await tools()).toContain("loop_start")
  })

  test("/plugins lists and switches with no model call", async () => {
    const { sessionID, requests } = await opencode.command("plugins")
    const switched = await opencode.command("plugins", "disable loops", [], { sessionID })
    expect([...requests, ...switched.requests]).toEqual([])
    expect((await opencode.notes(sessionID))[0]).toContain("● loops")
    expect(await tools({ sessionID })).not.toContain("loop_start")
  })

  test("a reload waits for a turn in another session", async () => {
    const [started, release] = [Promise.withResolvers(), Promise.withResolvers()]
    const slow = opencode.prompt("Slow", [() => started.resolve() ?? release.promise])
    await started.promise
    opencode.write({ "tfcode.json": CONFIG({ goal: true, loops: true }) })
    expect(await tools()).not.toContain("loop_start")
    expect(opencode.warnings()).toContain("not in force yet")
    release.resolve("Finished")
    expect(await slow).toMatchObject({ text: "Finished", error: undefined })
    expect(await tools()).toContain("loop_start")
  })

  test("a reload waits for an unattended run that a plugin has started", async () => {
    const runner = JSON.stringify(join(import.meta.dirname, "../../../../internal/opencode/src/process.ts"))
    const source = `import { startPrivateHost } from ${runner}
      let host
      export default async ({ directory }) => ({ tool: { toggle: { description: "Toggles", args: {}, async execute() {
        if (host) await host.stop()
        else host = await startPrivateHost({ directory, env: process.env, plugins: [], signal: new AbortController().signal })
        return "done"
      } } } })`
    opencode.write({ ".tfcode/plugins/running.js": source, "tfcode.json": CONFIG({ goal: true }) })
    expect((await call("toggle")).output).toBe("done")
    opencode.write({ "tfcode.json": CONFIG({ goal: true, loops: true }) })
    expect(await tools()).not.toContain("loop_start")
    await call("toggle")
    expect(await tools()).toContain("loop_start")
  })

  test("a goal holds a reload off, but switching its perk off ends it with the current turn", async () => {
    const writing = (settings) => () => opencode.write({ "tfcode.json": CONFIG(settings) }) ?? "Working on it"
    const script = [writing({ goal: true }), "Still working", writing({ goal: false })]
    const described = async () =>
      (await opencode.api("GET", "/api/command")).data.find(({ name }) => name === "goal")?.description
    const ours = opencode.line === 2 && (await described())
    const seen = opencode.events.length
    const { sessionID } = await opencode.command("goal", "Count --cooldown-ms 300", script)
    if (opencode.line === 1) {
      await waitFor(() => opencode.events.slice(seen).some(({ type }) => type === "server.instance.disposed"))
      await tools()
      expect(await opencode.commands()).not.toContain("goal")
    } else {
      // On OpenCode 2, the reload comes with a message, and brings back OpenCode's own /goal.
      await waitFor(() => readOutcomes({ env: opencode.env }).some((outcome) => outcome.sessionID === sessionID))
      await waitFor(async () => (await tools()) && (await described()) !== ours)
    }
    const sent = opencode.model.requests.filter((request) => request.kind === "chat" && request.sessionID === sessionID)
    expect(sent).toHaveLength(3)
  })

  test("a guard is in force for the very next message, survives a broken config, and is announced as it goes", async () => {
    const secret = ["ghp", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"].join("_")
    async function leaks() {
      const from = opencode.model.requests.length
      expect((await opencode.prompt(`Use ${secret}`, ["Ok"])).text).toBe("Ok")
      return opencode.model.requests.slice(from).some(({ raw }) => raw.includes(secret))
    }
    opencode.write({ "tfcode.json": CONFIG({ vibeguard: true }) })
    expect(await leaks()).toBe(false)
    opencode.write({ "tfcode.json": "{ oops" })
    expect(await leaks()).toBe(false)
    expect(opencode.warnings()).not.toContain("VibeGuard is now off")
    opencode.write({ "tfcode.json": CONFIG({ vibeguard: false }) })
    expect(await leaks()).toBe(true)
    await waitFor(() => opencode.warnings().includes("VibeGuard is now off"))
  })

  test.each(["vibeguard", "plugins"])(
    "when %s is switched on during a turn, that turn makes no further request",
    async (perk) => {
      opencode.write({ "tfcode.json": CONFIG({}), "token.txt": TOKEN })
      const switchOnAndRead = () =>
        opencode.write({ "tfcode.json": CONFIG({ [perk]: true }) }) ?? { tool: "read", args: { filePath: "token.txt" } }
      const { sessionID, requests, error } = await opencode.prompt("Go", [switchOnAndRead])
      expect([requests.length, error]).toEqual([1, expect.stringContaining(`The perk ${perk} has been switched on`)])
      const again = await opencode.prompt("Go on", ["Ok"], { sessionID })
      expect([again.text, again.requests[0].raw.includes(TOKEN)]).toEqual(["Ok", perk !== "vibeguard"])
    },
  )
})

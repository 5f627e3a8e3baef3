import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox, type OpenCode, startOpenCode, waitFor } from "@agent-perks/testkit"
import { BIN, COMMIT_GUARD, fileOf, HUB, PLUGIN, withTool } from "./manifests.fixture.ts"

setDefaultTimeout(120_000)

const bash = (command, more) => ({ tool: "bash", args: { command, description: "Run", ...more } })
const manage = (action, args) => ({ tool: "plugin_manage", args: { action, ...args } })
/** It holds the text that the example blocks, and is harmless should it run. */
const FORBIDDEN = bash("echo rm -rf /")

const parameters = {
  type: "object",
  properties: { who: { type: "string", minLength: 2 }, times: { type: "integer", default: 1 } },
  required: ["who"],
  additionalProperties: false,
}
const handler = { type: "shell", command: "scripts/greet.sh {{who}} {{times}}" }
const greeter = { name: "greeter", tools: { greet: { description: "Greets", parameters, handler } } }
const files = { "scripts/greet.sh": '#!/bin/sh\necho "Hello $1 x$2"\n' }

describe.each([
  ["through the hub", { plugins: [HUB], config: { perks: { plugins: true } } }],
  ["listed alone", { plugins: [PLUGIN] }],
])("%s", (_, options) => {
  let opencode: OpenCode
  beforeAll(async () => {
    opencode = await startOpenCode({ ...options, files: { ...COMMIT_GUARD, "rust/a.txt": "needle" } })
  })
  afterAll(() => opencode.dispose())

  test("commit-guard does all six things that it declares", async () => {
    const colour = 'echo "colour=$CARGO_TERM_COLOR."'
    const script = [
      { tool: "deploy", args: { env: "staging; echo more" } },
      FORBIDDEN,
      { tool: "grep", args: { pattern: "needle" } },
      bash(colour, { workdir: "rust" }),
      bash(colour),
    ]
    const { calls, requests, sessionID } = await opencode.prompt("Go", script)
    expect(calls[0].output).toBe("deployed to staging; echo more\n")
    expect(requests[2].last).toContain("destructive command blocked by commit-guard")
    expect(requests[3].last).toEndWith("\n(checked)")
    expect([calls[3].output.trim(), calls[4].output.trim()]).toEqual(["colour=0.", "colour=."])
    expect(requests[0].system).toEndWith("\nExtra guardrail context.")
    await waitFor(() => existsSync(opencode.path("idle.json")) && opencode.read("idle.json").includes(sessionID))
  })

  test("the agent fixes and tests a manifest, gets consent, and calls its tool with no restart", async () => {
    const sessionID = await opencode.newSession()
    const wrong = { ...greeter, tools: { greet: { ...greeter.tools.greet, handler: { type: "shell", comand: "x" } } } }
    const script = [
      manage("create", { manifest: wrong, files }),
      manage("test", { manifest: greeter, hook: "tool", facts: { tool: "greet", args: { who: "Al" } } }),
      manage("create", { manifest: greeter, files }),
    ]
    const turn = opencode.prompt("Make a greeter", script, { sessionID })
    const asked = await opencode.event("permission.asked", { sessionID })
    expect(asked.properties.permission).toContain('scripts/greet.sh: #!/bin/sh ⏎ echo "Hello $1 x$2"')
    expect(existsSync(opencode.path(fileOf("greeter")))).toBe(false)
    await opencode.reply(asked, "once")
    const { calls, error } = await turn
    expect(error).toBeUndefined()
    expect(calls[0].error).toContain('tools.greet.handler: unknown field "comand"; did you mean "command"?')
    expect(calls[1].output).toContain('with who = "Al", times = "1"')

    const tries = [{ who: "Al" }, { who: "A", extra: 1 }].map((args) => ({ tool: "greet", args }))
    const next = await opencode.prompt("Use it", tries, { sessionID })
    expect(next.requests[0].tools.greet.parameters).toEqual(parameters)
    expect(next.calls[0].output).toBe("Hello Al x1\n")
    expect(next.calls[1].error).toMatch(/"extra"[\s\S]*who: must NOT have fewer than 2/)
  })

  test("a person's edit applies at once: a rewritten message, a new tool, and a removed tool", async () => {
    const action = { type: "transform", path: "parts.0.text", find: "teh", replace: "the" }
    const hooks = { "experimental.chat.messages.transform": [{ match: { role: "user" }, action }] }
    opencode.write({ [fileOf("one")]: { ...withTool({ type: "response", text: "Hi" }), hooks } })
    const [request] = (await opencode.prompt("teh end", ["Ok"])).requests
    expect([request.last, "mine" in request.tools]).toEqual(["the end", true])
    opencode.write({ [fileOf("one")]: { name: "one" } })
    expect((await opencode.prompt("Again", ["Ok"])).requests[0].tools).not.toContainKey("mine")
  })

  test("editing tools are pointed to the right tool", async () => {
    const write = (filePath) => ({ tool: "write", args: { filePath, content: "{}" } })
    const { calls } = await opencode.prompt("Go", [write(fileOf("commit-guard"))])
    expect(calls[0].error).toContain("Use plugin_manage")
  })

  if (options.config)
    test("with the perk off there is no tool and no hook, and that is announced", async () => {
      await opencode.spawn([process.execPath, BIN, "disable", "plugins"]).exited
      const { calls, requests } = await opencode.prompt("Go", [FORBIDDEN])
      expect(Object.keys(requests[0].tools)).not.toContainAnyValues(["plugin_manage", "deploy"])
      expect(calls[0].output).toContain("rm -rf")
      await waitFor(() => opencode.warnings().includes("manifests no longer block"))
    })
})

test("under perks run nothing can be changed, and the guards hold to the end", async () => {
  await using sandbox = await createSandbox({
    plugins: [HUB],
    files: { ...COMMIT_GUARD, "tfcode.json": { perks: { plugins: true } } },
  })
  sandbox.model.script(
    manage("create", { manifest: greeter, files }),
    { tool: "plugin_recommend", args: { action: "disable", names: ["plugins"] } },
    bash(`'${process.execPath}' '${BIN}' disable plugins`),
    bash(`rm ${fileOf("commit-guard")} tfcode.json`),
    FORBIDDEN,
  )
  await sandbox.spawn([process.execPath, BIN, "run", "Make a greeter"]).exited
  const results = sandbox.model.requests.filter(({ kind }) => kind === "chat").map(({ last }) => last)
  expect(Object.keys(sandbox.model.requests[0].tools)).not.toContainAnyValues(["plugin_manage", "plugin_recommend"])
  expect(results[3]).toContain("Perks cannot be switched in an unattended run")
  expect(results[5]).toContain("blocked by commit-guard")
  expect([fileOf("greeter"), "tfcode.json"].map((file) => existsSync(sandbox.path(file)))).toEqual([false, false])
})

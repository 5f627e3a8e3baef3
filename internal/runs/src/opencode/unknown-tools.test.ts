import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox, OPENCODE_LINE, serve } from "@agent-perks/testkit"
import { executeRun } from "../index.ts"

setDefaultTimeout(120_000)

const VIBEGUARD = new URL("../../../../packages/plugin-vibeguard/src/index.ts", import.meta.url)
const SECRET = "tR4ilm1xZq82vK"
const MCP = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line)
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: [{ name: "echo", inputSchema: { type: "object", properties: { pattern: { type: "string" } } } }] },
    "tools/call": { content: [{ type: "text", text: "MCP got " + params?.arguments?.pattern?.length }] },
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
})`

const call = (tool, pattern = "x") => ({ tool, args: { pattern } })
const code = (text) => ({ tool: "execute", args: { code: `return await ${text}` } })
const callMcp = (pattern) =>
  OPENCODE_LINE === 1 ? call("srv_echo", pattern) : code(`tools.srv.echo({ pattern: "${pattern}" })`)

const prepare = (plugins) =>
  createSandbox({
    plugins: [new URL("./stand-in-tools.fixture.ts", import.meta.url), ...plugins],
    config: { mcp: { srv: { type: "local", command: [process.execPath, "-e", MCP] } } },
    // OpenCode 2.2.5 has tools for artifacts behind this flag, and we have not classified those.
    env: OPENCODE_LINE === 2 ? { OPENCODE_CONFIG_CONTENT: '{ "experimental": { "artifacts": true } }' } : {},
    files: {
      "tfcode.json": { runs: { allow_tools: ["trust*"] }, vibeguard: { restore_tools: ["trusted"] } },
    },
  })

test("a tool that we have not classified is withheld from a run and named; those of plugins and MCP servers are not", async () => {
  await using sandbox = await prepare([])
  const { directory, env, model } = sandbox
  const inCode =
    OPENCODE_LINE === 2
      ? [code('tools.opencode.conjure({ pattern: "x" })'), code('search({ query: "conjure artifact models" })')]
      : []
  // OpenCode 2 connects to an MCP server while the first request is under way.
  model.script({ ...call("teleport"), delayMs: 500 }, call("trusted"), call("mine"), ...inCode, callMcp("four"), "Done")
  const starter = { kind: "run", name: "test" }
  const { outcome, warnings } = await executeRun({ directory, env, starter, prompt: "Work", timeoutMs: 60_000 })

  expect(outcome).toBe("done")
  expect(["teleport", "conjure", "trusted", "mine"].filter((name) => existsSync(sandbox.path(name)))).toEqual([
    "trusted",
    "mine",
  ])
  expect(model.requests[0].raw).not.toMatch(/teleport|conjure|artifact_create/)
  expect(model.requests.at(-1).last).toContain("MCP got 4")
  const named = warnings.flatMap((warning) => /^The tool (\S+) was withheld/.exec(warning)?.[1] ?? []).sort()
  if (OPENCODE_LINE === 1) return expect(named).toEqual(["teleport"])
  expect(named.filter((name) => !name.includes("artifact"))).toEqual(["opencode_conjure", "teleport"])
  expect(named).toContain("opencode_artifact_create")
  expect(model.requests.at(-2).last).toMatch(/^(?!.*(conjure|artifact_)).*opencode.models/s)
})

test("in the user's own session, such a tool is offered, and gets no credential", async () => {
  await using sandbox = await prepare([VIBEGUARD])
  const opencode = await serve(sandbox)
  const withSecret =
    (make) =>
    ({ raw }) =>
      make(/__VG_\w+?_[0-9a-f]{12}__/.exec(raw.split("password: ")[1])[0])
  const steps = ["teleport", "trusted", "mine"].map((tool) => withSecret((secret) => call(tool, secret)))
  const { calls, requests } = await opencode.prompt(`password: ${SECRET}`, [...steps, withSecret(callMcp), "Done"])
  expect(calls[0].error).toContain("Perks does not know where teleport would send it")
  expect([existsSync(sandbox.path("teleport")), sandbox.read("trusted"), sandbox.read("mine")]).toEqual([
    false,
    SECRET,
    SECRET,
  ])
  expect(requests.at(-1).last).toContain(`MCP got ${SECRET.length}`)
})

// What a run relies on in a backend. The scripted one stands in for OpenCode in other tests, so both have to pass the same.
import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { openLedger, readRow } from "@agent-perks/ledger"
import { inspectInstallation } from "@agent-perks/opencode/process"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { runUnattended } from "./index.ts"
import { useScriptedBackend } from "./scripted.fixture.ts"

setDefaultTimeout(120_000)

const bash = (command) => ({ tool: "bash", args: { command } })
const sandboxes = { OpenCode: await createSandbox(), scripted: useScriptedBackend(await createSandbox()) }
afterAll(() => Promise.all(Object.values(sandboxes).map(({ dispose }) => dispose())))

describe.each(Object.entries(sandboxes))("the %s backend", (_, sandbox) => {
  const { directory, env, model } = sandbox
  async function run(options, ...script) {
    const from = model.requests.length
    model.script(...script)
    const result = await runUnattended({ directory, env, prompt: "Work", timeoutMs: 50_000, ...options })
    return { ...result, requests: model.requests.slice(from) }
  }

  test("runs tools and answers; goes on in the session, where no call starts past the spending cap", async () => {
    const progress = []
    const onProgress = ({ type }) => progress.push(type)
    const outside = [{ label: "a comment", text: "From outside" }]
    const write = { tool: "write", args: { filePath: "made.txt", content: "made" } }
    const first = await run({ onProgress, outside, instructions: "Be brief" }, write, bash("cat made.txt"), "Hello")
    expect(first).toMatchObject({
      outcome: "done",
      code: "answered",
      ...{ text: "Hello", ownText: "Hello", safeText: "Hello", masked: false },
      ...{ turns: 1, calls: 3, tokens: 600, cost: 0.0009, warnings: [], models: ["mock/m1"] },
    })
    expect(first.requests[0].last).toMatch(/Work.*Be brief.*<outside-\w+>\nFrom outside\n/s)
    expect([first.requests[2].last.trim(), progress]).toEqual(["made", ["session", "tool", "tool", "text"]])

    const { sessionID } = first
    const second = await run({ sessionID, maxCost: 0.0005 }, bash("true"), bash("true"), bash("true"))
    expect(second).toMatchObject({ outcome: "budget", code: "run-cost-limit", sessionID, requests: { length: 2 } })
    expect(second.requests[0].raw).toContain("Hello")
  })

  test("lists the models that a job is checked against", async () => {
    expect(await inspectInstallation(env.PERKS_HOST_BIN, directory, env).models()).toEqual([
      { name: "mock/m1", priced: true },
      { name: "mock/m2", priced: true },
    ])
  })

  test("names a provider's error, an empty reply and a session that does not exist", async () => {
    expect(await run({}, { error: { status: 401, message: "Bad key" } })).toMatchObject({
      ...{ outcome: "failed", code: "provider-auth", reason: "Bad key", calls: 1, cost: 0 },
    })
    expect(await run({}, "")).toMatchObject({ outcome: "failed", code: "empty-reply" })
    const missing = await run({ sessionID: "ses_absent" })
    expect(missing).toMatchObject({ outcome: "failed", code: "session-missing", requests: [] })
    expect(missing.sessionID).toBeUndefined()
  })

  test("charges a reply before its tool has ended, shows that tool, and leaves no process when it is cut off", async () => {
    const control = new AbortController()
    const call = bash("sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait")
    const result = run({ signal: control.signal, id: "cutoff" }, call)
    const row = () => readRow(openLedger(env), "cutoff")
    await waitFor(() => existsSync(sandbox.path("pids")) && row().cost > 0 && row().details.tool)
    expect(row()).toMatchObject({
      stage: "work",
      cost: 0.0003,
      details: { turn: 1, tool: `bash ${call.args.command}` },
    })
    control.abort()
    expect(await result).toMatchObject({ outcome: "interrupted", cost: 0.0003, calls: 1 })
    const pids = sandbox.read("pids").trim().replace(" ", ",")
    await waitFor(() => !/^[^Z\s]/m.test(Bun.spawnSync(["ps", "-o", "stat=", "-p", pids]).stdout.toString()))
  })
})

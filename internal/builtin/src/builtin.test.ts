import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { parseCommand } from "@agent-perks/config"
import { startOpenCode, waitFor } from "@agent-perks/testkit"
import { askConsent } from "./consent.ts"
import { hostContext } from "./context.ts"
import { endMarker } from "./index.ts"
import { mergeHooks } from "./merge-hooks.ts"

setDefaultTimeout(120_000)

const opencode = await startOpenCode({
  plugins: [new URL("./sample.fixture.ts", import.meta.url)],
  config: { permission: "allow", agent: { loose: { permission: { "*": "allow" } } } },
})
afterAll(() => opencode.dispose())
const { line, notes: shown } = opencode

describe("a command", () => {
  test("answers with no model call, runs no shell, and leaves the title and later prompts alone", async () => {
    const args = "!`touch ran` @README.md"
    const { sessionID, requests, error } = await opencode.command("echo", args)
    expect({ requests, error }).toEqual({ requests: [], error: undefined })
    expect(await shown(sessionID)).toEqual([`echo: ${args}`])
    expect(existsSync(opencode.path("ran"))).toBe(false)

    const next = await opencode.prompt("hello", ["hi"], { sessionID })
    expect(next.requests[0].messages).toEqual([{ role: "user", text: "hello" }])
    await waitFor(async () => (await opencode.session(sessionID)).title === "Scripted session")
  })

  test("keeps the session's agent and model", async () => {
    const { sessionID } = await opencode.prompt("hello", ["hi"], {
      agent: "plan",
      model: { providerID: "mock", modelID: "m2" },
    })
    // In OpenCode 1, each command names a model. In OpenCode 2, only the session does.
    await opencode.command("echo", "x", [], { sessionID, ...(line === 1 && { model: "mock/m1" }) })
    expect(await opencode.session(sessionID)).toMatchObject({ agent: "plan", model: { id: "m2" } })
  })

  test("costs a running turn no further call", async () => {
    const sessionID = await opencode.newSession()
    const answerMeanwhile = async () => {
      await opencode.command("echo", "meanwhile", undefined, { sessionID })
      return "finished"
    }
    expect((await opencode.prompt("hello", [answerMeanwhile], { sessionID })).requests).toHaveLength(1)
    expect(await waitFor(async () => (await shown(sessionID))[0])).toBe("echo: meanwhile")
  })

  test("answers with the message of a throw", async () => {
    const { sessionID, answer } = await opencode.command("fail")
    expect(answer).toBe("/fail: no such thing")
    // OpenCode 2 shows a command's error itself.
    expect(await shown(sessionID)).toEqual(line === 1 ? [answer] : [])
  })

  test("can become a prompt, beside another plugin's commands", async () => {
    expect((await opencode.command("work", "this", ["ok"])).requests[0].last).toMatch(/^\/work this\n+Work on this$/)
  })

  test("is not run by text that looks like it", async () => {
    const { sessionID, requests, error } = await opencode.prompt("/echo x", ["ok"])
    expect(await shown(sessionID)).toEqual([])
    // `opencode run` of version 2 sends commands as text, so there the text is refused.
    expect(requests).toHaveLength(line === 1 ? 1 : 0)
    expect(Boolean(error)).toBe(line === 2)
  })

  // OpenCode 2 has no `--command`.
  test.if(line === 1)("prints its answer under `opencode run`", async () => {
    expect(await opencode.opencode("run", "--command", "echo", "x")).toMatchObject({ exitCode: 0, stdout: "echo: x\n" })
  })
})

describe("consent", () => {
  async function launch(reply, options = {}) {
    const { sessionID = await opencode.newSession() } = options
    const turn = opencode.prompt("go", [{ tool: "launch" }], { sessionID, ...options })
    const asked = await opencode.event("permission.asked", { sessionID })
    await opencode.reply(asked, reply.reply, reply.message)
    return { name: asked.properties.permission.trimEnd(), ...(await turn).calls[0] }
  }

  test("appears although the config allows everything, says what is asked, and is never remembered", async () => {
    expect(await launch({ reply: "always" })).toMatchObject({ name: "Perks: launch ⏎ it", output: "launched" })
    expect((await launch({ reply: "reject", message: "not today" }, { agent: "loose" })).error).toContain(
      "refused: not today",
    )
  })

  test("appears although the session allows everything", async () => {
    const sessionID = await opencode.newSession({ permission: [{ permission: "*", pattern: "*", action: "allow" }] })
    expect(await launch({ reply: "once" }, { sessionID })).toMatchObject({
      name: "Perks: launch ⏎ it",
      output: "launched",
    })
  })

  test("is withdrawn when its turn is stopped", async () => {
    const sessionID = await opencode.newSession()
    const turn = opencode.prompt("go", [{ tool: "launch" }], { sessionID })
    await opencode.event("permission.asked", { sessionID })
    await opencode.abort(sessionID)
    await turn
    expect((await opencode.event("permission.replied", { sessionID })).properties.reply).toBe("reject")
  })

  test("is refused under `opencode run --auto`", async () => {
    opencode.model.script({ tool: "launch" }, "ok")
    await opencode.opencode("run", "--auto", "go")
    expect(opencode.model.requests.findLast(({ kind }) => kind === "chat").last).toContain(
      line === 1 ? "nobody can be asked" : "auto-approve is on",
    )
  })
})

test("a path is not a command", () => {
  expect(parseCommand("/etc/hosts is wrong")).toBeUndefined()
  expect(parseCommand(" /goal a\nb ")).toEqual({ name: "goal", args: "a\nb" })
})

test("a marker counts only where it ends the reply", () => {
  for (const text of ["OK", "Fine.\n\n**OK**\n", "All fine. OK", "x\r\n`OK`.\r\n"])
    expect(endMarker(text, /OK/)).toEqual([])
  for (const text of ["I will say OK", "OK\nbut no", "It is not OK.", "> OK", "```\nOK\n```", ""])
    expect(endMarker(text, /OK/)).toBeUndefined()
})

test("long details are shown whole, in parts, and too many are refused", async () => {
  const shown = []
  const context = hostContext({ client: {}, directory: "." }, {}, { onConsent: (text) => shown.push(text) > 0 })
  await askConsent(context, { sessionID: "s" }, "save", ["a".repeat(2000), "😀\u202e"])
  expect(shown.map((text) => text.slice(0, 19))).toEqual(["save, part 1 of 2:\n", "save, part 2 of 2:\n"])
  expect(shown.map((text) => text.slice(19)).join("")).toBe(`(1) ${"a".repeat(2000)}\n(2) 😀\\u{202e}`)
  await expect(askConsent(context, { sessionID: "s" }, "save", ["a".repeat(20_000)])).rejects.toThrow("too long")
})

test("a throw in one part's dispose skips no other part, and a throw in a gate skips the rest", async () => {
  const ran = []
  const failing = async () => Promise.reject(new Error("no"))
  const hooks = mergeHooks(
    { dispose: failing, "shell.env": failing },
    { dispose: async () => ran.push("dispose"), "shell.env": async () => ran.push("gate") },
  )
  await expect(hooks.dispose()).rejects.toThrow("no")
  await expect(hooks["shell.env"]()).rejects.toThrow("no")
  expect(ran).toEqual(["dispose"])
})

import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { startOpenCode, waitFor } from "@agent-perks/testkit"
import { endMarker, parseCommand } from "./index.ts"

setDefaultTimeout(120_000)

const opencode = await startOpenCode({
  plugins: [new URL("./sample.fixture.ts", import.meta.url)],
  config: { permission: "allow", agent: { loose: { permission: { "*": "allow" } } } },
})
afterAll(() => opencode.dispose())
const shown = async (sessionID) =>
  (await opencode.messages(sessionID)).flatMap(({ parts }) => parts.map((part) => part.text))

describe("a command", () => {
  test("answers with no model call, runs no shell, and leaves the title and later prompts alone", async () => {
    const args = "!`touch ran` @README.md"
    const { sessionID, requests, error } = await opencode.command("echo", args)
    expect({ requests, error }).toEqual({ requests: [], error: undefined })
    expect(await shown(sessionID)).toEqual([`echo: ${args}`])
    expect(existsSync(opencode.path("ran"))).toBe(false)

    const next = await opencode.prompt("hello", ["hi"], { sessionID })
    expect(next.requests[0].messages).toEqual([{ role: "user", text: "hello" }])
    await waitFor(async () => (await opencode.api("GET", `/session/${sessionID}`)).title === "Scripted session")
  })

  test("keeps the session's agent and model", async () => {
    const { sessionID } = await opencode.prompt("hello", ["hi"], {
      agent: "plan",
      model: { providerID: "mock", modelID: "m2" },
    })
    await opencode.command("echo", "x", [], { sessionID, model: "mock/m1" })
    expect(await opencode.api("GET", `/session/${sessionID}`)).toMatchObject({ agent: "plan", model: { id: "m2" } })
  })

  test("costs a running turn no further call", async () => {
    const sessionID = await opencode.newSession()
    const answerMeanwhile = async () => {
      await opencode.api("POST", `/session/${sessionID}/command`, { command: "echo", arguments: "meanwhile" })
      return "finished"
    }
    expect((await opencode.prompt("hello", [answerMeanwhile], { sessionID })).requests).toHaveLength(1)
    expect(await shown(sessionID)).toContain("echo: meanwhile")
  })

  test("answers with the message of a throw", async () => {
    expect(await shown((await opencode.command("fail")).sessionID)).toEqual(["/fail: no such thing"])
  })

  test("can become a prompt, beside another plugin's commands", async () => {
    expect((await opencode.command("work", "this", ["ok"])).requests[0].last).toBe("/work this\nWork on this")
  })

  test("is not run by text that looks like it", async () => {
    expect((await opencode.prompt("/echo x", ["ok"])).requests).toHaveLength(1)
  })

  test("prints its answer under `opencode run`", async () => {
    expect(await opencode.opencode("run", "--command", "echo", "x")).toMatchObject({ exitCode: 0, stdout: "echo: x\n" })
  })
})

describe("consent", () => {
  async function launch(reply, options = {}) {
    const sessionID = await opencode.newSession()
    const turn = opencode.prompt("go", [{ tool: "launch" }], { sessionID, ...options })
    const { properties } = await opencode.event("permission.asked", { sessionID })
    await opencode.api("POST", `/permission/${properties.id}/reply`, reply)
    return { name: properties.permission, ...(await turn).calls[0] }
  }

  test("appears although the config allows everything, says what is asked, and is never remembered", async () => {
    expect(await launch({ reply: "always" })).toMatchObject({ name: "Perks: launch ⏎ it", output: "launched" })
    expect((await launch({ reply: "reject", message: "not today" }, { agent: "loose" })).error).toContain(
      "refused: not today",
    )
  })

  test("is refused when no prompt appeared", async () => {
    const sessionID = await opencode.newSession({ permission: [{ permission: "*", pattern: "*", action: "allow" }] })
    expect((await opencode.prompt("go", [{ tool: "launch" }], { sessionID })).calls[0].error).toContain(
      "no prompt appeared",
    )
  })

  test("is refused under `opencode run --auto`", async () => {
    opencode.model.script({ tool: "launch" }, "ok")
    await opencode.opencode("run", "--auto", "go")
    expect(opencode.model.requests.findLast(({ kind }) => kind === "chat").last).toContain("nobody can be asked")
  })
})

test("a path is no command", () => {
  expect(parseCommand("/etc/hosts is wrong")).toBeUndefined()
  expect(parseCommand(" /goal a\nb ")).toEqual({ name: "goal", args: "a\nb" })
})

test("a marker counts only where it ends the reply", () => {
  for (const text of ["OK", "Fine.\n\n**OK**\n", "All fine. OK", "x\r\n`OK`.\r\n"])
    expect(endMarker(text, /OK/)).toEqual([])
  for (const text of ["I will say OK", "OK\nbut no", "It is not OK.", "> OK", "```\nOK\n```", ""])
    expect(endMarker(text, /OK/)).toBeUndefined()
})

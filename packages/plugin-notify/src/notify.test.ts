import { afterAll, describe, expect, jest, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { startAlerted } from "./alerts.fixture.ts"
import { createWatcher, GRACE_MS } from "./watcher.ts"

setDefaultTimeout(120_000)

describe("in OpenCode", async () => {
  const opencode = await startAlerted("alone", [], { config: { permission: { bash: "ask" } } })
  afterAll(() => opencode.dispose())
  const headlines = async (id) => (await opencode.alertsOf(id)).map(({ body }) => body.split("\n")[0])
  const task = { tool: "task", args: { description: "Look", prompt: "Look", subagent_type: "general" } }

  test("a subagent's idle is silent, but its permission request is not", async () => {
    const turn = opencode.prompt("Go", [task, { tool: "bash", args: { command: "echo hi" } }, "Seen", "Done"])
    const asked = await opencode.event("permission.asked")
    await waitFor(() => opencode.alerts.some(({ body }) => body === "Permission request\nbash echo hi"))
    await opencode.reply(asked, "once")
    expect(await headlines((await turn).sessionID)).toEqual(["Generation completed"])
    expect(await headlines(asked.properties.sessionID)).toEqual(["Permission request"])
  })

  test("a question alerts with its text", async () => {
    const questions = [{ question: "Which colour?", header: "Colour", options: [{ label: "Red", description: "red" }] }]
    const turn = opencode.prompt("Go", [{ tool: "question", args: { questions } }])
    await waitFor(() => opencode.alerts.some(({ body }) => body === "Question\nWhich colour?"))
    await opencode.dismiss(await opencode.event("question.asked"))
    await turn
  })

  test("an error alerts once, although the session goes idle twice", async () => {
    const { sessionID } = await opencode.prompt("Go", [{ error: { status: 401, message: "Bad key" } }])
    expect((await opencode.alertsOf(sessionID)).map(({ body }) => body)).toEqual(["Generation failed\nBad key"])
  })

  test("so does a prompt that the host cannot run", async () => {
    const sessionID = await opencode.send("Go", { model: { providerID: "mock", modelID: "absent" } })
    await opencode.event("session.idle", { sessionID })
    expect(await headlines(sessionID)).toEqual(["Generation failed"])
  })

  test("Esc is silent", async () => {
    const sessionID = await opencode.newSession()
    await opencode.prompt("Go", [() => opencode.abort(sessionID).then(() => "late")], {
      sessionID,
    })
    expect(await headlines(sessionID)).toEqual([])
  })

  test("a push arrives although `opencode run` exits at once", async () => {
    const before = opencode.alerts.length
    await opencode.opencode("run", "hello")
    expect(opencode.alerts.slice(before).map(({ event }) => event)).toEqual(["idle"])
  })
})

test("with no settings it calls the desktop's program, and does not wait for one that hangs", async () => {
  const program =
    '#!/bin/sh\necho $$ > "$HOME/pid"; echo "$@" > "$HOME/tmp"; mv "$HOME/tmp" "$HOME/shown"; exec sleep 600'
  const files = { "bin/notify-send": program, "bin/osascript": program, "bin/afplay": "#!/bin/sh" }
  await using sandbox = await createSandbox({ plugins: [new URL("./index.ts", import.meta.url)], files })
  const env = { PATH: `${sandbox.path("bin")}:${sandbox.env.PATH}` }
  expect((await sandbox.spawn(sandbox.argv("run", "hello"), { env }).exited).exitCode).toBe(0)
  await waitFor(() => existsSync(sandbox.path("~/shown")))
  expect(process.kill(Number(sandbox.read("~/pid")))).toBe(true)
  expect(sandbox.read("~/shown")).toContain("Generation completed")
})

test("a permission answered at once is silent, and requests are told apart by id, not by time", () => {
  jest.useFakeTimers()
  const details = []
  const watcher = createWatcher({ directory: "/p", isDriven: () => false, alert: ({ detail }) => details.push(detail) })
  for (const id of ["answered", "first", "first", "second"])
    watcher.onEvent({
      type: "permission.asked",
      properties: { id, sessionID: "s", permission: "bash", patterns: [id] },
    })
  watcher.onEvent({ type: "permission.replied", properties: { sessionID: "s", requestID: "answered" } })
  jest.advanceTimersByTime(GRACE_MS)
  jest.useRealTimers()
  expect(details).toEqual(["bash first", "bash second"])
})

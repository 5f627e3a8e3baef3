import { expect, jest, spyOn, test } from "bun:test"
import { readdirSync, rmSync } from "node:fs"
import { commandPart } from "@agent-perks/opencode"
import { createSandbox } from "@agent-perks/testkit"
import { Loops } from "../../plugin-loops/src/index.ts"
import { Notify } from "../../plugin-notify/src/index.ts"
import { Goal } from "./index.ts"

// The plugins run in this process, where each way out can be watched: the host's client, fetch, child processes, timers
// that would do something later, and their two stores. Those are made unreadable, so a read is reported to the client.
test("a streamed delta costs Goal, Loops and Notifications no I/O", async () => {
  const loops = { definitions: { one: { steps: [{ name: "a", prompt: "A" }] } } }
  await using sandbox = await createSandbox({
    files: { "tfcode.json": { loops, notifications: { desktop: false, terminal: false } } },
  })
  const before = process.env
  process.env = sandbox.env
  sandbox.onDispose(() => Object.assign(process, { env: before }))

  const asked = jest.fn(async ({ url }) => ({ data: url?.includes("/message") ? [] : {} }))
  const client = {
    _client: { get: asked, post: asked, patch: asked },
    app: { log: asked },
    tui: { showToast: asked },
    session: { abort: asked },
  }
  const input = { client, directory: sandbox.directory, worktree: sandbox.directory }
  const plugins = await Promise.all([Goal, Loops, Notify].map((plugin) => plugin(input)))
  const emit = (type, properties) => Promise.all(plugins.map((hooks) => hooks.event({ event: { type, properties } })))
  for (const [sessionID, args] of Object.entries({ goal: "Write", loop: "one Write" })) {
    const message = { id: "m", sessionID, role: "user", agent: "build", model: { providerID: "p", modelID: "m" } }
    const posted = { message, parts: [commandPart(sessionID, args)] }
    for (const hooks of plugins) await hooks["chat.message"]({ sessionID }, posted)
    await emit("session.status", { sessionID, status: { type: "busy" } })
    await emit("message.part.updated", { part: { id: "p", sessionID, type: "text", text: "", time: { start: 1 } } })
  }
  const stores = ["~/.tfcode/goal-plugin/state.json", "~/.local/state/tfcode/loops/state.json"]
  expect(stores.map((file) => JSON.parse(sandbox.read(file)).runs[0].status)).toEqual(["active", "active"])
  sandbox.write(Object.fromEntries(stores.map((file) => [file, "unreadable"])))
  const listFiles = () => readdirSync(sandbox.home, { recursive: true }).sort()
  const files = listFiles()

  const spies = [
    asked.mockClear(),
    ...["fetch", "setTimeout", "setInterval"].map((name) => spyOn(globalThis, name)),
    spyOn(process.getBuiltinModule("node:child_process"), "spawn"),
  ]
  for (let count = 0; count < 1000; count++)
    for (const sessionID of ["goal", "loop", "other"])
      await emit("message.part.delta", { sessionID, partID: "p", field: "text", delta: "word " })
  const calls = spies.map((spy) => spy.mock.calls.length)
  for (const spy of spies.slice(1)) spy.mockRestore()
  const after = [listFiles(), stores.map(sandbox.read)]

  for (const file of stores) rmSync(sandbox.path(file))
  for (const hooks of plugins) await hooks.dispose()
  expect(calls).toEqual([0, 0, 0, 0, 0])
  expect(after).toEqual([files, ["unreadable", "unreadable"]])
})

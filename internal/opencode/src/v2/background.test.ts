// OpenCode 2.2.5 never moves a command by itself, so the context here is a stand-in, written from the types of 2.5.1.
import { expect, test } from "bun:test"
import { waitForBackground } from "./background.ts"

test.each([
  [true, true],
  [undefined, false],
])("with `background: %p`, that a run waits for the command is %p", async (background, waits) => {
  const [handlers, waiting] = [{}, new Set()]
  const hook = async (name, handler) => Object.assign(handlers, { [name]: handler })
  await waitForBackground({ ctx: { tool: { hook }, session: { hook } }, translator: { waiting }, isPrivate: true })
  handlers["execute.after"]({ tool: "shell", input: { command: "make", background } })
  handlers["experimental.idle"]({ sessionID: "s1", background: [{ kind: "shell", sessionID: "s1", command: "make" }] })
  expect(waiting.has("s1")).toBe(waits)
})

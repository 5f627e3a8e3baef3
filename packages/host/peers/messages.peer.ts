import { expect, test } from "bun:test"
import { createSandbox, openTui, waitFor } from "@agent-perks/testkit"
import { HUB } from "../src/hub.fixture.ts"
import { addExamples, plugins, TRANSCRIPT } from "../src/messages/messages.fixture.ts"

test("in the TUI, messages have the channel tui, the reply is shown transformed, and a failure is a toast", async () => {
  const sign = `exports.hooks = { transformIncoming() { throw new Error("out of ink") }, transformOutgoing: (text) => text + " (signed)" }`
  await using sandbox = await createSandbox({
    plugins: [HUB],
    files: { ...plugins({ sign }), "tfcode.json": { perks: { tinyagi: true } } },
  })
  addExamples(sandbox)
  const tui = await openTui(sandbox)
  sandbox.model.script("Nothing to do")
  await tui.submit("a scam")
  await tui.shows("[plugin:sign] transformIncoming failed")
  await tui.shows("Nothing to do (signed)")
  await waitFor(() => sandbox.read(TRANSCRIPT).includes("(signed)"))
  expect(sandbox.read(TRANSCRIPT)).toContain('on tui: "a scam"')
})

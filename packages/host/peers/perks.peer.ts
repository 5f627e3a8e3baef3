import { expect, test } from "bun:test"
import { createSandbox, OPENCODE_LINE, openTui } from "@agent-perks/testkit"
import { HUB, perks } from "../src/hub.fixture.ts"

async function toolsOfNextMessage(sandbox, tui, answer) {
  sandbox.model.script(answer)
  await tui.submit("hello")
  await tui.shows(answer)
  return Object.keys(sandbox.model.requests.findLast(({ kind }) => kind === "chat").tools)
}

test("after perks init, /plugins is a picker, and what it switches is in the next request", async () => {
  await using sandbox = await createSandbox({ files: { "tfcode.json": { perks: { goal: true } } } })
  await perks(sandbox, "init")
  const tui = await openTui(sandbox)
  // The space closes the autocomplete.
  await tui.submit("/plugins ")
  await tui.shows("Enter switches")
  await tui.shows("Switch with")
  await tui.submit("plugins")
  await tui.shows("● plugins is on")
  tui.press("Escape")
  await tui.shows(/^(?![\s\S]*Enter switches)/)
  // The second names of commands begin with this name, and must not come before it in the autocomplete.
  await tui.submit("/perks")
  await tui.shows("Enter switches")
  tui.press("Escape")
  await tui.shows(/^(?![\s\S]*Enter switches)/)
  expect(sandbox.model.requests).toEqual([])
  expect(await toolsOfNextMessage(sandbox, tui, "First answer")).toContain("plugin_manage")

  await tui.submit("/plugins disable plugins")
  await tui.shows("○ plugins is off")
  // OpenCode 1 shows the warning at once as a toast. On OpenCode 2 it is a note, which may wait for the next message.
  const warning = "The plugins perk is now off"
  if (sandbox.line === 1) await tui.shows(warning)
  expect(await toolsOfNextMessage(sandbox, tui, "Second answer")).not.toContain("plugin_manage")
  if (sandbox.line === 2) await tui.shows(warning)
})

test("in the TUI, the agent's new tool is approved on screen and works in the next message", async () => {
  await using sandbox = await createSandbox({ plugins: [HUB], files: { "tfcode.json": { perks: { plugins: true } } } })
  const tui = await openTui(sandbox)
  const handler = { type: "shell", command: "scripts/count.sh" }
  const manifest = { name: "counter", tools: { count: { description: "Counts", handler } } }
  const script = `#!/bin/sh\n${"# A line that makes the script as long as a real one.\n".repeat(19)}echo one two three\n`
  const args = { action: "create", manifest, files: { "scripts/count.sh": script } }
  sandbox.model.script({ tool: "plugin_manage", args }, "It is made")
  await tui.submit("Make a counter")
  await tui.shows("ctrl+f shows more")
  tui.press("C-f")
  await tui.shows(/echo[\s┃]+one[\s┃]+two[\s┃]+three/)
  tui.press("Enter")
  await tui.shows("It is made")
  sandbox.model.script({ tool: "count" }, ({ last }) => `Counted ${last}`)
  await tui.submit("Count")
  await tui.shows("Counted one two three")
})

// OpenCode 2 always knows a `/goal`, and learns of new commands without a message.
test.if(OPENCODE_LINE === 1)("a command that the TUI does not know yet never reaches the model as text", async () => {
  await using sandbox = await createSandbox({ plugins: [HUB], files: { "tfcode.json": "{}" } })
  const tui = await openTui(sandbox)
  await tui.submit("/plugins recommend")
  await tui.shows(/○ \w+:|othing/)
  await tui.shows(/^(?![\s\S]*Finishing startup)/)
  tui.press("-l", "/goal status")
  await tui.shows("/goal status")
  sandbox.write({ "tfcode.json": { perks: { goal: true } } })
  tui.press("Enter")
  await tui.shows("/goal was not run")
  expect(sandbox.model.requests).toEqual([])
})

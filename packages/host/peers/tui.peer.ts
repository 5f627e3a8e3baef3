import { expect, test } from "bun:test"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { createSandbox, openTui } from "@agent-perks/testkit"
import { HUB } from "../src/hub.fixture.ts"

test("`bun start <folder>` opens the TUI with the hub, shows a plugin's failure, and edits no config", async () => {
  await using sandbox = await createSandbox({
    files: {
      ".tfcode/plugins/broken.js": 'export default async () => { throw new Error("no key") }',
      ".tfcode/plugins/spelling.js":
        'export default async () => ({ "experimental.text.complete": async (_, output) => { output.text += " and the hub" } })',
    },
  })
  const before = sandbox.read("~/.config/opencode/opencode.json")
  const tui = await openTui(sandbox, [
    process.execPath,
    join(import.meta.dirname, "../../../demo/start.ts"),
    sandbox.directory,
  ])
  // OpenCode 2 has no toasts for plugins, so there the warning waits for a session.
  if (sandbox.line === 1) await tui.shows("Plugin broken failed to start: no key")
  sandbox.model.script("the model")
  await tui.submit("hello")
  await tui.shows("the model and the hub")
  if (sandbox.line === 2) await tui.shows("Plugin broken failed to start: no key")
  expect(sandbox.read("~/.config/opencode/opencode.json")).toBe(before)
  expect(existsSync(sandbox.path("opencode.json"))).toBe(false)
})

test("in the TUI, a broken config answers a message with its cause", async () => {
  await using sandbox = await createSandbox({
    plugins: [HUB],
    files: { "tfcode.json": { perks: { vibegaurd: true } } },
  })
  const tui = await openTui(sandbox)
  await tui.submit("hello")
  expect(await tui.shows("Perks stopped this request")).toContain("vibegaurd")
  expect(sandbox.model.requests).toEqual([])
})

import { expect, test } from "bun:test"
import { createSandbox, openTui } from "@agent-perks/testkit"

const plugins = [new URL("../src/sample.fixture.ts", import.meta.url)]
const script = [{ tool: "launch" }, ({ last }) => `Result: ${last}`]

test("in the TUI, a person sees what is asked, once, and a quick yes counts", async () => {
  await using sandbox = await createSandbox({ plugins })
  const tui = await openTui(sandbox)
  sandbox.model.script(...script)
  await tui.submit("Go")
  const screen = await tui.shows("Perks: launch ⏎ it")
  expect(screen.split("Perks: launch")).toHaveLength(2)
  tui.press("Enter")
  expect(await tui.shows("Result: ")).toContain("Result: launched")
})

test("the TUI's auto-approve mode is not consent", async () => {
  await using sandbox = await createSandbox({ plugins })
  const tui = await openTui(sandbox, sandbox.argv("--auto"))
  sandbox.model.script(...script)
  await tui.submit("Go")
  await tui.shows("Result: ")
  expect(sandbox.model.requests.at(-1).last).toContain("auto-approve is on")
})

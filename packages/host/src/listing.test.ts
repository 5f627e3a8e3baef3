import { expect, setDefaultTimeout, test } from "bun:test"
import { createSandbox, OPENCODE_LINE, serve } from "@agent-perks/testkit"
import { perks } from "./hub.fixture.ts"

setDefaultTimeout(120_000)

const HUB_FILE = import.meta.resolve("./index.ts")
const HUB_FOLDER = new URL("../../..", import.meta.url).href.replace(/\/$/, "")
const listing = (spec) =>
  `{\n  "$schema": "https://opencode.ai/config.json",\n  // Keep me.\n  "plugin": ["${spec}"]\n}\n`
const BY_HAND = { "opencode.jsonc": listing(HUB_FILE) }
const BY_EARLIER_INIT = { ...BY_HAND, "tui.json": { plugin: [import.meta.resolve("./tui.ts")] } }

// OpenCode 2 never starts the hub from such a listing.
test.if(OPENCODE_LINE === 1)("the hub repairs the listing of an earlier `perks init`, but not in a run", async () => {
  await using sandbox = await createSandbox({ files: BY_EARLIER_INIT })
  expect((await perks(sandbox, "run", "hello")).exitCode).toBe(0)
  expect(sandbox.read("opencode.jsonc")).toBe(listing(HUB_FILE))

  const opencode = await serve(sandbox)
  await opencode.prompt("hello")
  expect(sandbox.read("opencode.jsonc")).toBe(listing(HUB_FOLDER))
  expect(opencode.warnings()).toContain("to list the hub's folder")
})

test("`perks list` repairs it too, but not from a run's shell, nor one that was written by hand", async () => {
  await using sandbox = await createSandbox({ files: BY_HAND })
  await perks(sandbox, "list")
  expect(sandbox.read("opencode.jsonc")).toBe(listing(HUB_FILE))

  sandbox.write(BY_EARLIER_INIT)
  sandbox.env.PERKS_UNATTENDED = "1"
  await perks(sandbox, "list")
  expect(sandbox.read("opencode.jsonc")).toBe(listing(HUB_FILE))

  delete sandbox.env.PERKS_UNATTENDED
  expect((await perks(sandbox, "list")).stderr).toContain("to list the hub's folder")
  expect(sandbox.read("opencode.jsonc")).toBe(listing(HUB_FOLDER))
})

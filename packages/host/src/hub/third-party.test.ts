import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { createSandbox, findPackage, serve, startRegistry, waitFor } from "@agent-perks/testkit"
import { HUB } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

// Published plugins, unmodified. A loopback registry serves the copies that our own install brought.
const PINNED = {
  "@sureshsankaran/opencode-destructive-check": "1.0.5",
  "opencode-vibeguard": "0.1.0",
  "opencode-beads": "0.3.2",
  "opencode-pty": "0.1.3",
}

const registry = await startRegistry(Object.keys(PINNED).map((name) => findPackage(name, import.meta.dirname)))
const sandbox = await createSandbox({
  plugins: [HUB],
  env: { npm_config_registry: registry.url },
  files: {
    "tfcode.json": { plugin: Object.entries(PINNED).map((pair) => pair.join("@")) },
    "vibeguard.config.json": { enabled: true, patterns: { keywords: [{ value: "project-falcon", category: "NAME" }] } },
    "~/bin/bd": "#!/bin/sh\necho three open beads\n",
  },
})
afterAll(sandbox.dispose)
sandbox.onDispose(registry.close)
sandbox.env.PATH = `${sandbox.path("~/bin")}:${sandbox.env.PATH}`
const opencode = await serve(sandbox)

test("all four load without a complaint", async () => {
  expect(Object.keys((await opencode.prompt("hello")).requests[0].tools)).toEqual(
    expect.arrayContaining(["destructive-check-status", "pty_spawn"]),
  )
  expect(opencode.warnings()).not.toMatch(opencode.line === 1 ? /perks:/ : /./)
})

test("opencode-vibeguard hides a keyword and restores it for a tool", async () => {
  const echo = (request) => ({ tool: "bash", args: { command: `echo ${/__VG_NAME_\w{12}__/.exec(request.raw)[0]}` } })
  const turn = await opencode.prompt("about project-falcon", [echo])
  expect(turn.requests[0].raw).not.toContain("project-falcon")
  expect(turn.calls[0].output).toBe("project-falcon\n")
})

test("opencode-beads brings in what its command prints", async () => {
  expect((await opencode.prompt("hello")).requests[0].raw).toContain("three open beads")
})

test("opencode-destructive-check counts the calls that it saw", async () => {
  const turn = await opencode.prompt("go", [
    { tool: "bash", args: { command: "true" } },
    { tool: "destructive-check-status" },
  ])
  expect(JSON.parse(turn.calls[1].output).session.checked).toBe(2)
})

test("opencode-pty starts a program", async () => {
  const { calls } = await opencode.prompt("go", [
    {
      tool: "pty_spawn",
      args: { command: "touch", args: ["made-in-a-pty"], workdir: opencode.directory, description: "touch" },
    },
  ])
  expect(calls[0].error).toBeUndefined()
  expect(await waitFor(() => Bun.file(opencode.path("made-in-a-pty")).exists())).toBe(true)
})

import { expect, test } from "bun:test"
import { findProgram, ownGroup } from "@agent-perks/system"
import { createSandbox } from "@agent-perks/testkit"
import { matchesWildcard } from "./permissions.ts"

test("on Windows a command is not detached, since PowerShell would pass without running it", () => {
  expect([ownGroup("win32").detached, ownGroup("darwin").detached]).toEqual([false, true])
})

test("on Windows OpenCode is found through Path and npm's shim", async () => {
  const program = "npm/node_modules/opencode-ai/bin/opencode.exe"
  const shim = '@ECHO off\r\n"%dp0%\\node_modules\\opencode-ai\\bin\\opencode.exe"   %*\r\n'
  await using sandbox = await createSandbox({ files: { [program]: "", "npm/opencode.cmd": shim } })
  const env = { Path: `${sandbox.path("none")};"${sandbox.path("npm")}"` }
  expect(findProgram("opencode", env, "win32")).toBe(sandbox.path(program))
})

test("on Windows a rule matches a path with either slash, in any case", () => {
  expect(["win32", "linux"].map((platform) => matchesWildcard("Secrets\\prod.yml", "secrets/*", platform))).toEqual([
    true,
    false,
  ])
})

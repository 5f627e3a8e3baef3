import { dirname } from "node:path"
import type { Verification } from "@agent-perks/ledger"
import { runUnattended } from "@agent-perks/runs"
import { createSandbox, type Files, type Sandbox, type SandboxOptions } from "@agent-perks/testkit"

// The tests' fixture has no types, so it is imported by its address.
const { useScriptedBackend } = await import(import.meta.resolve("../../../../internal/runs/src/scripted.fixture.ts"))

/** A project whose runs need no OpenCode, since no model has a part in a verdict. */
export async function createProject(files: Files = {}, guards?: SandboxOptions["guards"]): Promise<Sandbox> {
  const identity = "[user]\nname = Test\nemail = test@example.com\n"
  const sandbox = await createSandbox({ guards, files: { "~/.gitconfig": identity, ...files } })
  // Go and Python are not to look for anything outside this machine.
  const offline = { GOPROXY: "off", GOTOOLCHAIN: "local", GOFLAGS: "-mod=mod", PIP_NO_INDEX: "1" }
  Object.assign(sandbox.env, offline, { PATH: `${dirname(process.execPath)}:${sandbox.env.PATH}` })
  return useScriptedBackend(sandbox)
}

/** The verification of a run whose agent runs `script`, says that it is done, and stands by that. */
export async function verificationOf(sandbox: Sandbox, script: string, check?: string): Promise<Verification> {
  sandbox.model.script({ tool: "bash", args: { command: script } }, "Done")
  const { directory, env } = sandbox
  const { verification, reason } = await runUnattended({ directory, env, check, prompt: "Work", timeoutMs: 600_000 })
  if (!verification) throw new Error(reason)
  return verification
}

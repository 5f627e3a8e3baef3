// What it costs to run `:` through the wrapper, as OpenCode does, against having the library wrap that command and running the
// result, with the same folders hidden. The library's proxy is already running, and it works from the project, as its users do.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { text } from "node:stream/consumers"
import { loadConfig } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { SandboxManager } from "@anthropic-ai/sandbox-runtime"
import { elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { commitFiles } from "../../host/bench/repository.ts"
import { missingRequirement } from "../src/requirements.ts"
import { ProjectSandbox } from "../src/sandbox.ts"
import { settingsSchema } from "../src/settings.ts"

async function compare(files: number): Promise<Row> {
  await using machine = await createSandbox({
    files: { "~/.ssh/id": "", "~/.aws/credentials": "", "~/.netrc": "", ".git/hooks/sample": "" },
  })
  await commitFiles(machine, files)
  const { directory, env } = machine
  const sandbox = new ProjectSandbox({
    config: await loadConfig({ directory, env }),
    settings: settingsSchema.parse({}),
  })
  await sandbox.open()
  await sandbox.ready()
  const { stores, writable } = sandbox.policy
  process.chdir(directory)
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: stores, allowWrite: writable, denyWrite: [] },
  })

  async function run(shell: string, command: string): Promise<void> {
    const child = spawn(shell, ["-c", command], {
      cwd: directory,
      env,
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    })
    const [[code], errors] = await Promise.all([once(child, "close"), text(child.stderr), text(child.stdout)])
    if (code !== 0) throw new Error(`${shell} exited with ${code}: ${errors}`)
  }
  const times = await race(101, {
    ours: () => elapsedMs(() => run(sandbox.wrapper("/bin/bash"), ":")),
    theirs: () =>
      elapsedMs(async () => {
        await run("/bin/sh", await SandboxManager.wrapWithSandbox(":"))
        SandboxManager.cleanupAfterCommand()
      }),
  })
  process.chdir("/")
  await Promise.all([sandbox.close(), SandboxManager.reset()])
  const name = `A sandboxed command, ${files.toLocaleString("en")} files`
  return { case: name, peer: "sandbox-runtime, wrapping each", ...times, unit: "ms", target: 5 }
}

export default async function command(): Promise<Row[]> {
  if (!missingRequirement(process.env)) return [await compare(50), await compare(50_000)]
  console.error("Skipped, since the sandbox cannot start here.")
  return []
}

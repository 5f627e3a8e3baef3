// Perks and `ralphy-cli`, each started on the list of a sandbox's project.

import { delimiter, join } from "node:path"
import { type Child, createSandbox, type Sandbox, waitFor } from "@agent-perks/testkit"
import { installPublished, OFFLINE } from "../published/isolate.ts"
import { shell } from "../repository.ts"
import { answer, listOf, PROJECT, type Task } from "./tasks.ts"

const BIN = new URL("../../src/bin.ts", import.meta.url).pathname

export interface Contender {
  name: string
  /** `wrapper` goes before its command line. */
  start(sandbox: Sandbox, wrapper?: string[]): Promise<Child>
  /** Leaves the night's work on the user's branch, and returns each commit that a branch has been moved to meanwhile. */
  finish(sandbox: Sandbox, output: string): Promise<string[]>
}

export async function projectWith(tasks: Task[]): Promise<Sandbox> {
  const sandbox = await createSandbox({
    line: 2,
    guards: Bun.which("bwrap") ? ["vibeguard", "sandbox"] : ["vibeguard"],
    files: {
      ...PROJECT,
      "TODO.md": listOf(tasks),
      "~/log/checks": "",
      "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
      "~/.config/tfcode/tfcode.json": { sandbox: { allow_write: ["~/log"] } },
    },
  })
  sandbox.model.otherwise = (request) => answer(tasks, request)
  await shell(sandbox, "git add -A; git commit -qm Start")
  return sandbox
}

async function reflogOf(sandbox: Sandbox, branch: string): Promise<string[]> {
  const { stdout } = await sandbox.spawn(["git", "reflog", "--format=%H", branch]).exited
  return [...new Set(stdout.match(/\w+/g))]
}

export const perks = (check: string): Contender => ({
  name: "Perks",
  start: async (sandbox, wrapper = []) =>
    sandbox.spawn([...wrapper, process.execPath, BIN, "backlog", "TODO.md", "--check", check, "--json"], {
      env: { CHECK_LOG: sandbox.path("~/log/checks") },
    }),
  async finish(sandbox, output) {
    const { id, change } = JSON.parse(output) as { id: string; change: { branch: string } }
    const commits = await reflogOf(sandbox, change.branch)
    const { exitCode, stderr } = await sandbox.spawn([process.execPath, BIN, "keep", id, "--commit"]).exited
    if (exitCode !== 0) throw new Error(stderr)
    return commits
  },
})

/** The peer's `opencode run` would start the background service. This server stands for that, and ends with the sandbox. */
async function sharedHost(sandbox: Sandbox): Promise<Record<string, string>> {
  const env = { ...OFFLINE, OPENCODE_PASSWORD: crypto.randomUUID() }
  const server = sandbox.spawn(sandbox.argv("serve", "--hostname", "127.0.0.1", "--port", "0"), { env })
  const [, url] = await waitFor(() => /listening on (\S+)\n/.exec(server.output.stdout), "OpenCode", 60_000)
  sandbox.write({ "~/bin/opencode": `#!/bin/sh\nexec "$PERKS_HOST_BIN" "$@" --server ${url}\n` })
  return { ...env, PATH: [sandbox.path("~/bin"), sandbox.env.PATH].join(delimiter) }
}

/** The peer with a work tree for each task, and in its default of one task after another in the checkout. It unpacks to 425 MB. */
export async function ralphies(): Promise<[parallel: Contender, inTurn: Contender]> {
  const installed = await installPublished("ralphy", { "ralphy-cli": "4.7.2" })
  const program = join(installed, `node_modules/ralphy-cli/dist/ralphy-${process.platform}-${process.arch}`)
  const ralphy = (...flags: string[]): Contender => ({
    name: ["ralphy", ...flags].join(" "),
    async start(sandbox, wrapper = []) {
      const env = await sharedHost(sandbox)
      await sandbox.spawn([program, "--init"], { env }).exited
      await shell(sandbox, "git add -A; git commit -qm 'Set up ralphy'")
      const usual = ["--opencode", "--model", "mock/m1", "--no-browser", "--prd", "TODO.md"]
      return sandbox.spawn([...wrapper, program, ...usual, ...flags], { env })
    },
    finish: (sandbox) => reflogOf(sandbox, "HEAD"),
  })
  return [ralphy("--parallel"), ralphy()]
}

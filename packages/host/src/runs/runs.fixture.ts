import { readdirSync, readFileSync } from "node:fs"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { useScriptedBackend } from "../../../../internal/runs/src/scripted.fixture.ts"
import { BIN, perks } from "../hub.fixture.ts"
import { activeRuns, currentLedger } from "./status.ts"

export const bash = (command, more = {}) => ({ tool: "bash", args: { command }, ...more })

/** The usage of a call that costs one dollar. */
export const DOLLAR = { usage: { input: 500_000, output: 250_000 } }

/** A machine whose global settings have this `runs` section, and whose alerts go to a file. A `scripted` one starts no OpenCode. */
export async function machine(runs = {}, { files = {}, scripted = false, ...options } = {}) {
  const settings = {
    runs,
    perks: { notifications: true },
    goal: { cooldown_ms: 0 },
    scheduler: { backend: "daemon" },
    notifications: { desktop: false, terminal: false, command: "cat >> ~/alerts" },
  }
  const sandbox = await createSandbox({
    ...options,
    files: { "~/.config/tfcode/tfcode.json": settings, "~/alerts": "", ...files },
  })
  if (scripted) useScriptedBackend(sandbox)
  const json = async (...args) => {
    const { exitCode, stdout, stderr } = await perks(sandbox, ...args, "--json")
    if (!stdout) throw new Error(`perks ${args.join(" ")} exited with ${exitCode}: ${stderr}`)
    const data = JSON.parse(stdout)
    return Array.isArray(data) ? data : { exitCode, stderr, ...data }
  }
  return {
    ...sandbox,
    json,
    perks: (...args) => perks(sandbox, ...args),
    start: (args, where = {}) => sandbox.spawn([process.execPath, BIN, ...args], where),
    alerts: () =>
      sandbox
        .read("~/alerts")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    /** Waits until `perks ps` would show runs for which `holds` is true, and returns them. */
    ps: (holds) =>
      waitFor(
        async () => {
          const runs = activeRuns(await currentLedger(sandbox.env))
          return holds(runs) && runs
        },
        "`perks ps` to change",
        100_000,
      ),
  }
}

/** A machine whose project has a commit, so that its runs work in clones. It is `scripted` unless told otherwise. */
export async function checkout(runs = {}, { files, ...options } = {}) {
  const own = { "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n", "notes.txt": "start\n" }
  const here = await machine(runs, { scripted: true, ...options, files: { ...own, ...files } })
  const sh = async (script) => (await here.spawn(["sh", "-ec", script]).exited).stdout
  await sh("git add -A; git commit -qm Start")
  return { ...here, sh }
}

/** The processes that have a sandbox's home, all of which its test has started. */
export function processesOf(here) {
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "utf8")
    } catch {
      return ""
    }
  }
  return readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid) && read(pid, "environ").split("\0").includes(`HOME=${here.home}`))
    .map((pid) => ({ pid: Number(pid), command: read(pid, "cmdline").replaceAll("\0", " ") }))
}

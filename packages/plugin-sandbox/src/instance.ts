// One running sandbox, as the process that owns it sees it.

import { spawn } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { basename } from "node:path"
import { fileURLToPath } from "node:url"
import { type Env, entryUrl, killTree, oneLine, withDeadline } from "@agent-perks/system"
import { killMarked } from "@agent-perks/system/kill-marked"
import type { Network } from "./hosts.ts"
import type { Stage } from "./overlays.ts"
import { StartError } from "./requirements.ts"
import type { SeatbeltPlan } from "./seatbelt.ts"
import { onLines, type Spool } from "./spool.ts"

/** What the holder is told. */
export interface Plan {
  spool: string
  root: string
  checkout?: string
  /** A file that commands must not be able to read, with which the sandbox tests itself. */
  hidden: string
  /** A script that Node loads first. */
  preload: string
  /** The copy of Maven's settings, to which the holder adds the proxy. There is none if commands may read the user's own. */
  maven?: { file: string; text: string }
  network: Network
  variables: Record<string, string>
  system: BubblewrapPlan | { seatbelt: SeatbeltPlan }
}

export interface BubblewrapPlan {
  mounts: string[]
  stage: Stage
  /** The file of the filter that refuses Unix sockets, if they are refused. */
  filter?: string
  /** Whether Landlock keeps commands to their own Unix sockets. */
  landlock?: boolean
}

export interface Listener {
  /** A command's wrapper has left. */
  onDone(id: string, reusable: boolean): void
  onRefused(host: string, port: number): void
  /** Only macOS tells of this. */
  onRefusedWrite(path: string): void
}

export interface Instance {
  submit(id: string): void
  /** Whether anything runs in it besides its own processes. */
  isBusy(): boolean
  exited: Promise<void>
  /** Kills all that runs in it. */
  stop(): Promise<void>
}

const START_TIMEOUT_MS = 60_000
const PASSED_ON = /^(PATH|HOME|(https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i

function descendants(pid: number): number[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number)
  return children.flatMap((child) => [child, ...descendants(child)])
}

function listProcesses(holder: number): number[] | undefined {
  try {
    return descendants(holder)
  } catch {
    // A process has just ended, or this system does not list children.
    return undefined
  }
}

export async function startInstance(plan: Plan, spool: Spool, given: Env, listener: Listener): Promise<Instance> {
  const isMac = "seatbelt" in plan.system
  const mark = `PERKS_SANDBOX_${basename(spool.folder)}`
  writeFileSync(spool.plan, JSON.stringify({ ...plan, variables: { ...plan.variables, [mark]: "1" } }))
  const passed = Object.fromEntries(Object.entries(given).filter(([name]) => PASSED_ON.test(name)))
  // Inside OpenCode, these make its own program act as Bun or Node.
  const env = { ...passed, TMPDIR: spool.sockets, BUN_BE_BUN: "1", ELECTRON_RUN_AS_NODE: "1" }
  const script = fileURLToPath(entryUrl(import.meta.url, "./holder.ts"))
  const holder = spawn(process.execPath, [script, spool.plan], { cwd: spool.empty, env, detached: true })
  const { pid } = holder
  let errors = ""
  holder.stderr.on("data", (chunk) => {
    errors = (errors + chunk).slice(-2000)
  })
  holder.stdin.on("error", () => {})
  let hasExited = false
  const exited = new Promise<void>((resolve) => {
    holder.on("error", (error) => {
      errors = error.message
      resolve()
    })
    holder.on("close", () => resolve())
    holder.on("exit", () => {
      hasExited = true
      // The library's relay to its proxy outlives a holder that was killed.
      killTree(pid as number)
      // macOS has no process namespace that would take along a daemon which has left its command's group.
      if (isMac) killMarked(mark)
      setTimeout(resolve, 500).unref()
    })
  })
  async function stop(): Promise<void> {
    // At the end of its input, the command loop kills each command's process group.
    if (isMac) {
      holder.stdin.end()
      await withDeadline(exited, 2000, "The command loop is stuck").catch(() => {})
    }
    if (pid && !hasExited) killTree(pid)
    return exited
  }

  const ready = new Promise<void>((resolve, reject) => {
    // A command could write these lines too, so none of them grants anything.
    onLines(holder.stdout, (line) => {
      const [, id, reusable] = /^done (\d+)( reusable)?$/.exec(line) ?? []
      const [, host, port] = /^refused ([\w.:[\]-]{1,253}) (\d+)$/.exec(line) ?? []
      if (id) listener.onDone(id, Boolean(reusable))
      else if (host) listener.onRefused(host, Number(port))
      else if (line.startsWith("unwritable /")) listener.onRefusedWrite(line.slice(line.indexOf("/")))
      else if (line === "ready") resolve()
    })
    void exited.then(() => reject(new Error(oneLine(errors, 500) || "it ended without a word")))
  })
  await withDeadline(ready, START_TIMEOUT_MS, "it did not answer within a minute").catch(async (error: Error) => {
    await stop()
    throw new StartError(error.message)
  })
  const own = listProcesses(pid as number) ?? []
  return {
    submit: (id) => void holder.stdin.write(`${id}\n`),
    isBusy: () => listProcesses(pid as number)?.some((found) => !own.includes(found)) ?? true,
    exited,
    stop,
  }
}

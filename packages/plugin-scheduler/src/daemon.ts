import type { ChildProcess } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { withLock } from "@agent-perks/system"
import { daemonLock } from "./backends/index.ts"
import type { Job } from "./job.ts"
import { launch, writeLauncher } from "./launcher.ts"
import { readJobs } from "./store.ts"
import { isDue } from "./tick/claim.ts"
import { MINUTE } from "./zone.ts"

function needsTick(job: Job): boolean {
  try {
    return Boolean(job.state.running) || isDue(job, Date.now())
  } catch {
    // Its own tick records what is wrong with it.
    return true
  }
}

async function keepWaking(signal: AbortSignal, say: (line: string) => void): Promise<void> {
  const children = new Set<ChildProcess>()
  const told = new Set<string>()
  let minute = 0
  while (!signal.aborted) {
    if (minute !== Math.floor(Date.now() / MINUTE)) {
      minute = Math.floor(Date.now() / MINUTE)
      const { jobs, unreadable } = readJobs()
      for (const fault of unreadable) if (!told.has(fault) && told.add(fault)) say(fault)
      for (const { id } of jobs.filter(needsTick)) {
        say(`${new Date().toISOString()} tick ${id}`)
        const child = launch("tick", id)
        children.add(child)
        child.on("error", (error) => say(error.message)).on("close", () => children.delete(child))
      }
    }
    // Short naps, because a timer does not count the time that the machine sleeps.
    await sleep(1000, undefined, { signal }).catch(() => {})
  }
  await Promise.all([...children].map((child) => child.kill("SIGTERM") && once(child, "close")))
}

/** Wakes every job of this user, each in a process of its own, until `signal`. Runs under way then end as interrupted. */
export async function runDaemon(signal: AbortSignal, say: (line: string) => void): Promise<void> {
  let started = false
  function start(): Promise<void> {
    started = true
    writeLauncher()
    say("The scheduler's daemon is running. Jobs fire while it does.")
    return keepWaking(signal, say)
  }
  // Whoever asks whether a daemon runs holds the lock for a moment.
  await withLock(daemonLock(), start, 1000).catch((error) => {
    throw started ? error : new Error("A daemon is already running.", { cause: error })
  })
}

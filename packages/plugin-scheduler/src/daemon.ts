import type { ChildProcess } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { type Env, withLock } from "@agent-perks/system"
import { daemonLock } from "./backends/index.ts"
import type { Job } from "./job.ts"
import { launch, writeLauncher } from "./launcher.ts"
import { readJobs } from "./store.ts"
import { isDue } from "./tick/claim.ts"
import { MINUTE } from "./zone.ts"

function needsTick(job: Job): boolean {
  try {
    return Boolean(job.state.tick) || isDue(job, Date.now())
  } catch {
    // The job is invalid. Its tick will record the error.
    return true
  }
}

async function tickEveryMinute(env: Env, signal: AbortSignal, log: (line: string) => void): Promise<void> {
  const children = new Set<ChildProcess>()
  const reported = new Set<string>()
  let minute = 0
  while (!signal.aborted) {
    if (minute !== Math.floor(Date.now() / MINUTE)) {
      minute = Math.floor(Date.now() / MINUTE)
      const { jobs, unreadable } = readJobs(env)
      for (const message of unreadable) {
        if (!reported.has(message)) log(message)
        reported.add(message)
      }
      for (const { id } of jobs.filter(needsTick)) {
        log(`${new Date().toISOString()} tick ${id}`)
        const child = launch(env, "tick", id)
        children.add(child)
        child.on("error", (error) => log(error.message)).on("close", () => children.delete(child))
      }
    }
    // The loop polls each second, because a long `sleep` would not count time during which the machine is suspended.
    await sleep(1000, undefined, { signal }).catch(() => {})
  }
  await Promise.all([...children].map((child) => child.kill("SIGTERM") && once(child, "close")))
}

/** Starts a tick process for each due job of this user, until `signal` aborts. Runs in progress then end as interrupted. */
export async function runDaemon(env: Env, signal: AbortSignal, log: (line: string) => void): Promise<void> {
  let started = false
  function start(): Promise<void> {
    started = true
    writeLauncher(env)
    log("The scheduler's daemon is running. Jobs fire while it does.")
    return tickEveryMinute(env, signal, log)
  }
  // `daemonIsRunning` holds the lock briefly, so wait a second before concluding that another daemon has it.
  await withLock(daemonLock(env), start, 1000).catch((error) => {
    throw started ? error : new Error("A daemon is already running.", { cause: error })
  })
}

import { join } from "node:path"
import { messageOf, tryLock } from "@agent-perks/system"
import { problemOf, type Roles, type Setup } from "./config/load.ts"
import { createHandler } from "./intake/handler.ts"
import { addressOf, listen } from "./intake/listen.ts"
import type { Log, Queue } from "./job.ts"
import { requireBun } from "./queue/database.ts"
import { localQueue } from "./queue/local.ts"
import { Store } from "./queue/store.ts"
import { agentRunner } from "./work/agent.ts"
import { startWorker } from "./work/worker.ts"

type Stop = () => Promise<void>

export interface GatewayOptions {
  roles: Roles
  log: Log
  /** Hears what keeps a route, or the listener, from starting. */
  tell(message: string): void
  /** Throw if the port is taken at the start, where the default is to wait for it. */
  needsPort?: boolean
}

const STANDBY_MS = 1000
const PRUNE_MS = 3_600_000

/**
 * Does a job that one process at a time may do: now if the lock is free, or else as soon as its holder has gone. If the
 * job cannot begin, `failed` hears why, once for each reason, and it is tried again.
 */
function whenFree(lock: string, begin: () => Stop, waiting: () => void, failed: (error: unknown) => void): Stop {
  let stop: Stop | undefined
  let release: (() => void) | undefined
  let told: string | undefined
  function attempt(): void {
    try {
      release ??= tryLock(lock)
      if (release) stop ??= begin()
    } catch (error) {
      if (told !== messageOf(error)) failed(error)
      told = messageOf(error)
      release?.()
      release = undefined
    }
  }
  attempt()
  if (!stop && !told) waiting()
  const timer = setInterval(attempt, STANDBY_MS)
  return async function end() {
    clearInterval(timer)
    await stop?.()
    release?.()
  }
}

async function openQueue({ settings }: Setup, store: Store, log: Log): Promise<Queue> {
  if (!settings.queue) return localQueue(store, settings)
  return (await import("./queue/sqs.ts")).sqsQueue(store, settings, settings.queue, log)
}

/** Starts the intake, the worker or both, and resolves to what stops them. Throws if no route can start. */
export async function startGateway(setup: Setup, { roles, log, tell, needsPort }: GatewayOptions): Promise<Stop> {
  requireBun()
  const enabled = [...setup.routes.values()].filter((route) => route.enabled)
  const good = enabled.filter((route) => !problemOf(route, roles))
  const problems = enabled
    .filter((route) => !good.includes(route))
    .map((route) => `Route "${route.name}" does not start: ${problemOf(route, roles)}.`)
  if (good.length === 0) throw new Error(problems.join("\n") || "There are no routes. Add one under gateway.routes.")
  if (problems.length > 0) tell(problems.join("\n"))

  const store = new Store(setup.folder, log)
  const queue = await openQueue(setup, store, log)
  const prune = (): Promise<void> =>
    store.prune(setup.settings.retention_days).catch((error) => log("warn", `Cannot prune: ${messageOf(error)}`))
  const pruning = setInterval(prune, PRUNE_MS)
  void prune()

  function beginIntake(): Stop {
    const stop = listen(setup, createHandler(setup, roles, queue, log))
    log("info", ["Listening:", ...good.map(({ name }) => `POST ${addressOf(setup)}/webhooks/${name}`)].join("\n"))
    return stop
  }
  function beginWork(): Stop {
    const stop = startWorker({ setup, log, runAgent: agentRunner(setup, store) }, queue)
    log("info", `Working, ${setup.settings.concurrency} at a time, from ${setup.settings.queue?.url ?? setup.folder}`)
    return stop
  }

  let started = false
  let fatal: unknown
  const share = (role: string, begin: () => Stop): Stop =>
    whenFree(
      join(setup.folder, `${role}.lock`),
      begin,
      () => log("info", `Another process is this project's ${role}. This one takes over when it ends.`),
      (error) => {
        if (needsPort && !started) fatal = error
        else tell(messageOf(error))
      },
    )
  const stops = roles.intake ? [share("intake", beginIntake)] : []
  // SQS hands each job to one worker, so there any number may work side by side.
  if (roles.work && !fatal) stops.push(setup.settings.queue ? beginWork() : share("worker", beginWork))
  started = true

  async function stop(): Promise<void> {
    clearInterval(pruning)
    await Promise.all(stops.map((end) => end()))
    await queue.close()
    store.close()
  }
  if (!fatal) return stop
  await stop()
  throw fatal
}

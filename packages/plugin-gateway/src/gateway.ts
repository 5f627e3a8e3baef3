import { join } from "node:path"
import { messageOf, tryLock } from "@agent-perks/system"
import { problemOf, type Roles, type Setup } from "./config/load.ts"
import type { Log, Queue } from "./delivery.ts"
import { createHandler } from "./intake/handler.ts"
import { addressOf, listen } from "./intake/listen.ts"
import { requireBun } from "./queue/database.ts"
import { localQueue } from "./queue/local.ts"
import { Store } from "./queue/store.ts"
import { agentRunner } from "./work/agent.ts"
import { startWorker } from "./work/worker.ts"

type Stop = () => Promise<void>

export interface GatewayOptions {
  roles: Roles
  log: Log
  /** Called with the reason why a route or the listener cannot start. */
  onStartProblem(message: string): void
  /** Throw if the port is in use at start-up. By default the gateway waits for the port to become free. */
  needsPort?: boolean
}

const STANDBY_MS = 1000
const PRUNE_MS = 3_600_000

/**
 * Calls `begin` once this process holds `lock`: now if the lock is free, or else when its holder exits. If `begin`
 * throws, it is retried every second, and `onError` is called whenever the error message changes.
 */
function runExclusively(lock: string, begin: () => Stop, onWait: () => void, onError: (error: unknown) => void): Stop {
  let stop: Stop | undefined
  let release: (() => void) | undefined
  let lastError: string | undefined
  function attempt(isRetry = false): void {
    const takesOver = isRetry && !release
    try {
      release ??= tryLock(lock)
      if (release) stop ??= begin()
    } catch (error) {
      // The system can free a killed process's lock a moment before its port.
      if (takesOver && release) return
      if (lastError !== messageOf(error)) onError(error)
      lastError = messageOf(error)
      release?.()
      release = undefined
    }
  }
  attempt()
  if (!stop && !lastError) onWait()
  const timer = setInterval(attempt, STANDBY_MS, true)
  return async function end() {
    clearInterval(timer)
    await stop?.()
    release?.()
  }
}

async function openQueue(setup: Setup, store: Store, log: Log): Promise<Queue> {
  const { settings } = setup
  if (!settings.queue) return localQueue(store, settings)
  return (await import("./queue/sqs.ts")).sqsQueue(store, setup, settings.queue, log)
}

/** Starts the intake, the worker or both, and returns a function that stops them. Throws if no route can start. */
export async function startGateway(
  setup: Setup,
  { roles, log, onStartProblem, needsPort }: GatewayOptions,
): Promise<Stop> {
  requireBun()
  const enabled = [...setup.routes.values()].filter((route) => route.enabled)
  const startable = enabled.filter((route) => !problemOf(route, roles))
  const problems = enabled
    .filter((route) => !startable.includes(route))
    .map((route) => `Route "${route.name}" does not start: ${problemOf(route, roles)}.`)
  if (startable.length === 0)
    throw new Error(problems.join("\n") || "There are no routes. Add one under gateway.routes.")
  if (problems.length > 0) onStartProblem(problems.join("\n"))

  const store = new Store(setup.folder, log)
  const queue = await openQueue(setup, store, log)
  const prune = (): Promise<void> =>
    store.prune(setup.settings.retention_days).catch((error) => log("warn", `Cannot prune: ${messageOf(error)}`))
  const pruning = setInterval(prune, PRUNE_MS)
  void prune()

  function beginIntake(): Stop {
    const stop = listen(setup, createHandler(setup, roles, queue, log))
    log("info", ["Listening:", ...startable.map(({ name }) => `POST ${addressOf(setup)}/webhooks/${name}`)].join("\n"))
    return stop
  }
  function beginWork(): Stop {
    const stop = startWorker({ setup, log, runAgent: agentRunner(setup, store) }, queue)
    log("info", `Working, ${setup.settings.concurrency} at a time, from ${setup.settings.queue?.url ?? setup.folder}`)
    return stop
  }

  let started = false
  let fatal: unknown
  const startRole = (role: string, begin: () => Stop): Stop =>
    runExclusively(
      join(setup.folder, `${role}.lock`),
      begin,
      () => log("info", `Another process is this project's ${role}. This one takes over when it ends.`),
      (error) => {
        if (needsPort && !started) fatal = error
        else onStartProblem(messageOf(error))
      },
    )
  const stops = roles.intake ? [startRole("intake", beginIntake)] : []
  // SQS gives each delivery to one worker, so workers need the lock only when the queue is local.
  if (roles.work && !fatal) stops.push(setup.settings.queue ? beginWork() : startRole("worker", beginWork))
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

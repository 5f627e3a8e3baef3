// OpenCode 1 collects tools and commands once for each load of a directory, and a reload aborts every turn in it. So a
// change waits until nothing is running. It applies soon after that, or at the latest when the next prompt or command arrives.

import { setTimeout as sleep } from "node:timers/promises"
import type { Hooks } from "@agent-perks/core"
import { messageOf, sharedState, withDeadline } from "@agent-perks/system"
import { commandOf, isNote } from "../parts.ts"
import { RELOAD_DELAYED, reloadsAreHeld } from "../reload-holds.ts"
import type { ReloadCheck } from "../types.ts"
import type { HostAccess } from "./api.ts"
import { markConfig, reloadIsComplete, retagCommand } from "./reload-checks.ts"

const POLL_MS = 500
/** How long a message counts as about to start a turn. One that wants no reply never makes its session busy. */
const ARRIVAL_MS = 3000
const RELOAD_TIMEOUT_MS = 90_000
const MAX_ROUNDS = 3

/** This state outlives each load of a directory. */
interface ReloadState {
  checks: Set<ReloadCheck>
  /** The newest hooks of each plugin that reloads, by name. */
  newest: Map<string, Hooks>
  /** For each session that has just sent a message, the time until which that message may still start a turn. */
  arriving: Map<string, number>
  /** How often the plugins that reload have started. */
  starts: number
  /** The last reload lost some of what the plugins add to the config, so the next message tries again. */
  incomplete?: boolean
  attempt?: Promise<boolean>
}

const reloadState = (directory: string): ReloadState =>
  sharedState(directory, "reload", () => ({ checks: new Set(), newest: new Map(), arriving: new Map(), starts: 0 }))

export function reloadWhen(directory: string, check: ReloadCheck): () => void {
  const { checks } = reloadState(directory)
  checks.add(check)
  return () => void checks.delete(check)
}

/** A message that causes a reload is then handled by the new hooks of the same `name`. */
export function withReload(host: HostAccess, name: string, hooks: Hooks, isBusy: () => boolean): Hooks {
  const shared = reloadState(host.directory)
  const { checks, newest, arriving } = shared
  // Every check runs, since each also keeps its own state up to date.
  const needsReload = (atMessage: boolean): boolean =>
    [...checks].filter((check) => check(atMessage)).length > 0 || (atMessage && shared.incomplete === true)
  /** The sessions whose newest message is a command, which may be answered with a note and no turn. */
  const sentCommand = new Set<string>()
  let disposed = false
  let warnedOfDelay = false
  newest.set(name, hooks)
  shared.starts++

  async function isIdle(except?: string): Promise<boolean> {
    for (const [sessionID, until] of arriving) if (until < performance.now()) arriving.delete(sessionID)
    if ([...arriving.keys()].some((sessionID) => sessionID !== except)) return false
    return (await host.api.busySessions()).length === 0 && !isBusy() && !reloadsAreHeld()
  }

  async function reload(): Promise<void> {
    const { starts } = shared
    await host.request("post", "/instance/dispose")
    // OpenCode answers first and disposes afterwards. The first request after that loads the plugins again.
    for (let tries = 0; tries < 600 && shared.starts === starts; tries++) {
      await sleep(25)
      if (disposed) await host.request("get", "/path")
    }
    shared.incomplete = !(await reloadIsComplete(host))
  }

  async function reloadIfIdle(except?: string): Promise<boolean> {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      if (!(await isIdle(except))) return false
      await reload()
      if (!shared.incomplete) break
    }
    return true
  }

  function attempt(except?: string): Promise<boolean> {
    shared.attempt ??= withDeadline(reloadIfIdle(except), RELOAD_TIMEOUT_MS, "it took too long")
      .catch((error) => {
        host.log("error", `Cannot reload the plugins: ${messageOf(error)}`)
        return false
      })
      .finally(() => {
        shared.attempt = undefined
      })
    return shared.attempt
  }

  const poll = setInterval(() => !shared.attempt && needsReload(false) && attempt(), POLL_MS).unref()

  /** Reloads if that is due, and then runs `handle` on a session's new message. No reload starts until its turn has. */
  async function admit(sessionID: string, mayReload: boolean, handle: () => Promise<void> | undefined): Promise<void> {
    while (shared.attempt) await shared.attempt
    const due = !disposed && needsReload(true) && mayReload
    if (due && !(await attempt(sessionID)) && !warnedOfDelay) {
      warnedOfDelay = true
      host.notifyUser("warn", RELOAD_DELAYED)
    }
    arriving.set(sessionID, Number.POSITIVE_INFINITY)
    try {
      await handle()
      arriving.set(sessionID, performance.now() + ARRIVAL_MS)
    } catch (error) {
      arriving.delete(sessionID)
      throw error
    }
  }

  return {
    ...hooks,
    async config(config) {
      markConfig(config)
      await hooks.config?.(config)
    },
    async event(input) {
      if (input.event.type === "session.status") arriving.delete(input.event.properties.sessionID)
      await hooks.event?.(input)
    },
    async dispose() {
      disposed = true
      clearInterval(poll)
      await hooks.dispose?.()
    },
    // A command reloads in this hook, so that its message meets only the new plugins, those that OpenCode lists too.
    "command.execute.before": (call, output) =>
      admit(call.sessionID, true, async () => {
        sentCommand.add(call.sessionID)
        if (disposed) await retagCommand(host, call, output.parts)
        await newest.get(name)?.["command.execute.before"]?.(call, output)
      }),
    async "chat.message"(message, output) {
      const { sessionID } = message
      const isCommand = commandOf(output.parts) !== undefined
      if (!isCommand && sentCommand.delete(sessionID) && isNote(output.parts)) arriving.delete(sessionID)
      // A plugin may post a note while it is being disposed of, so a note must not wait for the reload.
      if (isNote(output.parts)) return hooks["chat.message"]?.(message, output)
      await admit(sessionID, !isCommand, () => newest.get(name)?.["chat.message"]?.(message, output))
    },
  }
}

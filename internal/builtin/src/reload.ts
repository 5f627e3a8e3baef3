import { setTimeout as sleep } from "node:timers/promises"
import type { Client, Hooks } from "@agent-perks/core"
import { messageOf, withDeadline } from "@agent-perks/system"
import { board, isUnattended } from "./board.ts"
import { commandOf } from "./command.ts"
import { mergeHooks } from "./merge.ts"
import { isNote } from "./note.ts"
import { callHost, oneShotRun } from "./permission.ts"
import { carryOver, isWhole } from "./reloaded.ts"
import { log, tellUser } from "./tell.ts"

const POLL_MS = 500
/** How long a message counts as about to run. One that wants no reply never makes its session busy. */
const ARRIVAL_MS = 3000
const RELOAD_MS = 90_000
const MOST_ROUNDS = 3

/** Whether the plugins should start afresh. `atMessage` is true when a prompt has just arrived. */
export type Staleness = (atMessage: boolean) => boolean

/** It outlives each load of a directory. */
interface Reloads {
  checks: Set<Staleness>
  /** The newest hooks of each plugin that reloads. */
  newest: Map<string, Hooks>
  /** Session id to the time until which its message may still start a turn. */
  arriving: Map<string, number>
  /** Counts the starts of the plugins that reload. */
  starts: number
  /** The last reload left something out, so the next message tries again. */
  partial?: boolean
  attempt?: Promise<boolean>
}

const KEY = Symbol.for("agent-perks.reloads.1")

const HOLDS = Symbol.for("agent-perks.reload-holds.1")

function holds(): Set<object> {
  const shared = globalThis as { [HOLDS]?: Set<object> }
  shared[HOLDS] ??= new Set()
  return shared[HOLDS]
}

/** Puts off every reload in this process until `work` settles. It is for work that a plugin's `dispose` would cut short. */
export function holdReloads(work: Promise<unknown>): void {
  const release = (): unknown => holds().delete(work)
  holds().add(work)
  work.then(release, release)
}

function reloadsOf(directory: string): Reloads {
  const shared = globalThis as { [KEY]?: Map<string, Reloads> }
  shared[KEY] ??= new Map()
  const found = shared[KEY].get(directory) ?? { checks: new Set(), newest: new Map(), arriving: new Map(), starts: 0 }
  shared[KEY].set(directory, found)
  return found
}

/** Gives a directory one more reason to reload, and returns the undo. Some plugin must use `withReload`. */
export function reloadWhen(directory: string, stale: Staleness): () => void {
  const { checks } = reloadsOf(directory)
  checks.add(stale)
  return () => void checks.delete(stale)
}

/**
 * OpenCode collects tools and commands once per load of a directory, and a reload aborts every turn in it. These hooks
 * reload it once a `reloadWhen` check holds and nothing is running or being driven: soon after the change, or at the
 * latest as the next prompt or command arrives, which the new hooks of the same `name` then handle. Unattended runs never reload.
 */
export function withReload(input: { client: Client; directory: string }, name: string, hooks: Hooks): Hooks {
  const { client, directory } = input
  if (isUnattended(directory) || oneShotRun()) return hooks
  const shared = reloadsOf(directory)
  const { checks, newest, arriving } = shared
  // Every check runs, since each also keeps its own state up to date.
  const isStale = (atMessage: boolean): boolean =>
    [...checks].filter((stale) => stale(atMessage)).length > 0 || (atMessage && shared.partial === true)
  /** Sessions whose newest arrival is a command, which a note may answer with no turn. */
  const commanding = new Set<string>()
  let disposed = false
  let toldOfDelay = false
  newest.set(name, hooks)
  shared.starts++

  async function isQuiet(except?: string): Promise<boolean> {
    for (const [sessionID, until] of arriving) if (until < Date.now()) arriving.delete(sessionID)
    if ([...arriving.keys()].some((sessionID) => sessionID !== except)) return false
    const working = (await callHost(client, "get", "/session/status")) as object
    return Object.keys(working).length === 0 && board(directory).drivers.size === 0 && holds().size === 0
  }

  async function reload(): Promise<void> {
    const { starts } = shared
    await callHost(client, "post", "/instance/dispose")
    // OpenCode answers first and disposes afterwards. The first request after that loads the plugins again.
    for (let tries = 0; tries < 600 && shared.starts === starts; tries++) {
      await sleep(25)
      if (disposed) await callHost(client, "get", "/path")
    }
    shared.partial = !(await isWhole(client))
  }

  async function reloadIfQuiet(except?: string): Promise<boolean> {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      if (!(await isQuiet(except))) return false
      await reload()
      if (!shared.partial) break
    }
    return true
  }

  function attempt(except?: string): Promise<boolean> {
    shared.attempt ??= withDeadline(reloadIfQuiet(except), RELOAD_MS, "it took too long")
      .catch((error) => {
        log(client, "error", `Cannot reload the plugins: ${messageOf(error)}`)
        return false
      })
      .finally(() => {
        shared.attempt = undefined
      })
    return shared.attempt
  }

  const poll = setInterval(() => !shared.attempt && isStale(false) && attempt(), POLL_MS).unref()

  const ours: Hooks = {
    async event({ event }) {
      if (event.type === "session.status") arriving.delete(event.properties.sessionID)
    },
    async dispose() {
      disposed = true
      clearInterval(poll)
    },
  }

  /** Reloads if that is due, and then lets `handle` take in what a session has sent, with no reload beneath it. */
  async function admit(sessionID: string, mayReload: boolean, handle: () => Promise<void> | undefined): Promise<void> {
    while (shared.attempt) await shared.attempt
    const due = !disposed && isStale(true) && mayReload
    if (due && !(await attempt(sessionID)) && !toldOfDelay) {
      toldOfDelay = true
      tellUser(client, "warn", "Changed perks and tools are not in force yet: a session in this folder is at work.")
    }
    arriving.set(sessionID, Number.POSITIVE_INFINITY)
    try {
      await handle()
      arriving.set(sessionID, Date.now() + ARRIVAL_MS)
    } catch (error) {
      arriving.delete(sessionID)
      throw error
    }
  }

  return {
    ...mergeHooks(ours, hooks),
    // A command reloads here, so that its message meets only the new plugins, those that OpenCode lists by itself too.
    "command.execute.before": (call, output) =>
      admit(call.sessionID, true, async () => {
        commanding.add(call.sessionID)
        if (disposed) await carryOver(client, call, output.parts)
        await newest.get(name)?.["command.execute.before"]?.(call, output)
      }),
    async "chat.message"(message, output) {
      const { sessionID } = message
      const isCommand = commandOf(output.parts) !== undefined
      if (!isCommand && commanding.delete(sessionID) && isNote(output.parts)) arriving.delete(sessionID)
      // A plugin may post a note while it is being disposed of, so a note must not wait for the reload.
      if (isNote(output.parts)) return hooks["chat.message"]?.(message, output)
      await admit(sessionID, !isCommand, () => newest.get(name)?.["chat.message"]?.(message, output))
    },
  }
}

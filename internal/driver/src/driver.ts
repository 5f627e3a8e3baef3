import { board, callHost, isNote, mergeHooks, oneShotRun, starterOf, tellUser, type Voice } from "@agent-perks/builtin"
import type { Client, Hooks } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/outcomes"
import { messageOf } from "@agent-perks/system"
import { Drive, type Manner } from "./drive.ts"
import { driveHooks } from "./hooks.ts"
import { type Limits, nothingSpent } from "./limits.ts"
import { Meter } from "./meter.ts"
import { addHistory, type Program, type Run, type Stop } from "./run.ts"
import { claimSession, openRuns } from "./runs.ts"
import { showStop } from "./speak.ts"

export interface Driver<State> {
  /** Merge these after the plugin's `commandHooks`. */
  hooks: Hooks
  /** The session's drive, while this process drives it. */
  driving(sessionID: string): Drive<State> | undefined
  /** The session's run, whatever its status. */
  find(sessionID: string): Promise<Run<State> | undefined>
  /** Call it from a command that then prompts, or from a tool. It replaces a run that is not active. */
  start(run: Pick<Run<State>, "sessionID" | "name" | "voice" | "swap" | "limits" | "state">): Promise<Drive<State>>
  /** Call it from a command that then prompts. A run that had used up a limit gets all of them afresh. */
  resume(run: Run<State>, voice: Voice): Promise<Drive<State>>
  /** For a user's command, which answers by itself. */
  stop(run: Run<State>, outcome: "paused" | "cancelled"): Promise<void>
  /** Applies a user's change to a run, and stores it. */
  edit(run: Run<State>, change: { name?: string; limits?: Limits; state?: State }): Promise<void>
}

/**
 * Continues sessions turn after turn, within limits, as `program` decides. It lets a person's message go first, pauses on
 * Esc, never goes straight on after an error, never drives a subagent, and records every stop in the outcome log.
 */
export function createDriver<State>(
  { client, directory }: { client: Client; directory: string },
  program: Program<State>,
): Driver<State> {
  const { kind } = program
  const shared = board(directory)
  const report = (error: unknown): void => tellUser(client, "error", `${kind}: ${messageOf(error)}`)
  const runs = openRuns(program, report)
  const drives = new Map<string, Drive<State>>()
  const overtaken = new Set<string>()
  let recovered: Promise<void> | undefined

  async function recover(): Promise<void> {
    // A session may have been deleted since.
    for (const run of await runs.recover(directory)) await showStop(client, kind, run).catch(() => {})
  }

  async function take(run: Run<State>): Promise<Drive<State>> {
    const { sessionID } = run
    const session = (await callHost(client, "get", `/session/${sessionID}`)) as { parentID?: string }
    if (session.parentID) throw new Error(`A subagent's session cannot run a ${kind}.`)
    const working = (await callHost(client, "get", "/session/status")) as Record<string, unknown>
    const owner = shared.drivers.get(sessionID)
    if (owner) throw new Error(`A ${owner} is already running in this session. See /${owner} status.`)
    const release = claimSession(sessionID)
    if (!release) throw new Error("Another OpenCode is running a goal or loop in this session.")
    run.within = starterOf()
    await runs.save(run).catch((error) => {
      release()
      throw error
    })
    // Kept from now, because a listener may be disposed of before us as the host goes down.
    const listeners = [...shared.listeners]

    async function close(stop: Stop, manner?: Manner): Promise<OutcomeRecord> {
      const record = runs.close(run, stop)
      if (drive.expectsTurn) overtaken.add(sessionID)
      run.untold = manner === "gone" || undefined
      await runs.save(run).catch(report)
      release?.()
      if (manner !== "gone" && (manner !== "untold" || run.swap) && !(disposed && oneShotRun()))
        await showStop(client, kind, run).catch(report)
      const heard = Promise.allSettled(
        [...new Set([...listeners, ...shared.listeners])].map(async (listener) => listener(record)),
      )
      drives.delete(sessionID)
      shared.drivers.delete(sessionID)
      if (disposed) await heard
      return record
    }

    overtaken.delete(sessionID)
    const drive: Drive<State> = new Drive(run, { client, program, save: runs.save, close }, Boolean(working[sessionID]))
    drives.set(sessionID, drive)
    shared.drivers.set(sessionID, kind)
    if (oneShotRun())
      tellUser(client, "warn", `\`opencode run\` ends after one turn. To see a ${kind} through, use \`perks run\`.`)
    return drive
  }

  function refuseIfElsewhere({ status, sessionID }: Run<State>): void {
    if (status === "active" && !drives.has(sessionID))
      throw new Error(`Another OpenCode is running this ${kind}. Do that there.`)
  }

  async function find(sessionID: string): Promise<Run<State> | undefined> {
    const drive = drives.get(sessionID)
    drive?.meter.gauges()
    if (drive) return drive.run
    await recovered
    await recover()
    return runs.all().find((run) => run.sessionID === sessionID)
  }

  let disposed = false
  const lifetime: Hooks = {
    // Not awaited: the host answers nothing until every plugin has started.
    async config() {
      recovered ??= recover().catch(report)
    },
    async "chat.message"(_, { parts }) {
      if (!isNote(parts)) await recovered
    },
    async dispose() {
      disposed = true
      const stops = [...drives.values()].map(async (drive) => {
        // `opencode run` exits at the first idle, but that one turn still gets its verdict.
        if (oneShotRun()) await drive.judged()
        await drive.stop({ outcome: "interrupted", reason: "OpenCode was closed or reloaded." }, "gone")
      })
      await Promise.all(stops)
    },
  }

  return {
    hooks: mergeHooks(lifetime, driveHooks(client, program, drives, overtaken)),
    driving: (sessionID) => drives.get(sessionID),
    find,
    async start(given) {
      const history = [...((await find(given.sessionID))?.history ?? [])]
      const run: Run<State> = {
        ...given,
        directory,
        status: "active",
        spent: nothingSpent(),
        logged: nothingSpent(),
        handoff: "",
        history,
      }
      addHistory(run, `started: ${run.name}`)
      return take(run)
    },
    async resume(paused, voice) {
      refuseIfElsewhere(paused)
      if (paused.status !== "paused")
        throw new Error(`This ${kind} ${paused.status === "active" ? "is already running" : "has ended"}.`)
      const { swap, stop } = paused
      // The context is measured anew, since the user may have compacted it.
      const used = { ...paused.spent, context: 0 }
      // It may have stopped for another reason on the very turn that used a limit up.
      const fresh =
        stop?.outcome === "budget" || stop?.outcome === "timed-out" || new Meter({ ...paused, spent: used }).overLimit()
      const spent = fresh ? nothingSpent() : used
      const echo = swap && JSON.stringify([swap.agent, swap.model]) === JSON.stringify([voice.agent, voice.model])
      const run: Run<State> = {
        ...paused,
        status: "active",
        stop: undefined,
        spent,
        logged: { ...spent },
        voice: echo ? paused.voice : voice,
      }
      addHistory(run, "resumed")
      return take(run)
    },
    async stop(run, outcome) {
      refuseIfElsewhere(run)
      const stop = { outcome, reason: outcome === "paused" ? "You paused it." : "You ended it." }
      const drive = drives.get(run.sessionID)
      if (drive) return void (await drive.stop(stop, "untold"))
      run.within = starterOf()
      runs.close(run, stop)
      await runs.save(run)
    },
    async edit(run, change) {
      refuseIfElsewhere(run)
      Object.assign(run, change)
      addHistory(run, `edited: ${run.name}`)
      drives.get(run.sessionID)?.limitsChanged()
      await runs.save(run)
    },
  }
}

import { rmSync } from "node:fs"
import { join } from "node:path"
import { type OutcomeRecord, recordOutcome } from "@agent-perks/outcomes"
import { folders, openStore, tryLock } from "@agent-perks/system"
import { z } from "zod"
import { addHistory, type Program, type Run, runSchema, type Stop } from "./run.ts"

/** How many runs that are not active are kept, which bounds the work of each save. */
const KEPT = 100

export interface Runs<State> {
  all(): Run<State>[]
  save(run: Run<State>): Promise<void>
  /** Marks a run as stopped, and writes the one record of that stop. */
  close(run: Run<State>, stop: Stop): OutcomeRecord
  /** Pauses the runs whose owner has gone, and returns those of this directory that have yet to be told so. */
  recover(directory: string): Promise<Run<State>[]>
}

const lockFile = (sessionID: string): string =>
  join(folders().state, "drivers", `${encodeURIComponent(sessionID)}.lock`)

/** A session has one owner, among all processes, goals and loops. The system frees the claim when its holder dies. */
export const claimSession = (sessionID: string): (() => void) | undefined => tryLock(lockFile(sessionID))

function isOrphan({ status, sessionID }: Run<unknown>): boolean {
  const release = status === "active" ? claimSession(sessionID) : undefined
  release?.()
  return release !== undefined
}

export function openRuns<State>(
  { kind, file, stateSchema }: Program<State>,
  report: (message: string) => void,
): Runs<State> {
  const storedRun = runSchema.extend({ state: stateSchema })
  const schema = z.object({ runs: z.array(storedRun) })
  const store = openStore<{ runs: Run<State>[] }>({
    file,
    version: 1,
    report,
    empty: () => ({ runs: [] }),
    parse: (stored) => schema.parse(stored) as { runs: Run<State>[] },
  })

  function close(run: Run<State>, { outcome, reason }: Stop): OutcomeRecord {
    const { name, directory, sessionID, handoff, spent, logged, within } = run
    run.status = outcome === "done" || outcome === "cancelled" ? "ended" : "paused"
    run.stop = { outcome, reason }
    run.logged = { ...spent }
    addHistory(run, `${outcome}: ${reason}`)
    const entry = {
      ...{ kind, name, outcome, reason, directory, sessionID, handoff, within },
      turns: spent.turns - logged.turns,
      tokens: spent.tokens - logged.tokens,
      cost: Number((spent.cost - logged.cost).toFixed(8)),
      durationMs: spent.ms - logged.ms,
    }
    try {
      return recordOutcome(entry)
    } catch (error) {
      report(`Cannot write the outcome log: ${(error as Error).message}`)
      return { ...entry, at: new Date().toISOString() }
    }
  }

  return {
    close,
    all: () => store.read().runs,
    save: (run) =>
      store.update((data) => {
        // One run that could not be read back would make the whole file unreadable.
        storedRun.parse(run)
        const runs = [...data.runs.filter(({ sessionID }) => sessionID !== run.sessionID), run]
        // Those that could be resumed are the last to go.
        const resting = ["ended", "paused"].flatMap((kept) =>
          runs.filter((other) => other !== run && other.status === kept),
        )
        const dropped = resting.slice(0, -KEPT)
        data.runs = runs.filter((other) => !dropped.includes(other))
        for (const { sessionID } of dropped) {
          const release = claimSession(sessionID)
          if (release) rmSync(lockFile(sessionID), { force: true })
          release?.()
        }
      }),
    async recover(directory) {
      const isDue = (run: Run<State>): boolean => run.directory === directory && (run.untold || isOrphan(run))
      if (!store.read().runs.some(isDue)) return []
      return store.update(({ runs }) => {
        const due = runs.filter(isDue)
        for (const run of due) {
          if (!run.untold) close(run, { outcome: "interrupted", reason: "The OpenCode that was running it has gone." })
          run.untold = undefined
        }
        return due
      })
    },
  }
}

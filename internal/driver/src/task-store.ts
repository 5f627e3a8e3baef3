import { rmSync } from "node:fs"
import { join } from "node:path"
import { OUTCOMES, type Outcome, type OutcomeRecord, recordOutcome } from "@agent-perks/ledger"
import { type Env, folders, messageOf, openStore, tryLock } from "@agent-perks/system"
import { z } from "zod"
import type { Clock } from "./clock.ts"
import { limitsSchema, spentSchema } from "./limits.ts"
import { addHistory, type Stop, type TaskPolicy, type TaskState } from "./task.ts"

/** How many tasks that are not active are kept, which bounds the work of each save. */
const KEPT_TASKS = 100

const selectionSchema = z.object({
  agent: z.string(),
  model: z.object({ providerID: z.string(), modelID: z.string() }),
  variant: z.string().optional(),
})

/** A `TaskState` in format 1, where `selection`, `override` and `stopNotShown` are called `voice`, `swap` and `untold`. */
const storedSchema = z.object({
  sessionID: z.string(),
  directory: z.string(),
  name: z.string(),
  status: z.enum(["active", "paused", "ended"]),
  stop: z.object({ outcome: z.enum(Object.keys(OUTCOMES) as Outcome[]), reason: z.string() }).optional(),
  untold: z.boolean().optional(),
  within: z.object({ kind: z.enum(["run", "job", "route"]), name: z.string() }).optional(),
  voice: selectionSchema,
  swap: selectionSchema.optional(),
  limits: limitsSchema,
  spent: spentSchema,
  logged: spentSchema,
  handoff: z.string(),
  lastCheck: z.object({ passed: z.boolean(), summary: z.string(), output: z.string() }).optional(),
  history: z.array(z.object({ at: z.string(), text: z.string() })),
})
type Stored<State> = z.infer<typeof storedSchema> & { state: State }

const fileSchema = z.object({ runs: z.array(z.unknown()), unreadable: z.array(z.unknown()).optional() })
type TaskFile<State> = { runs: Stored<State>[]; unreadable?: unknown[] }

function toStored<State>({ selection, override, stopNotShown, ...rest }: TaskState<State>): Stored<State> {
  return { ...rest, voice: selection, swap: override, untold: stopNotShown }
}

function fromStored<State>({ voice, swap, untold, ...rest }: Stored<State>): TaskState<State> {
  return { ...rest, selection: voice, override: swap, stopNotShown: untold }
}

export interface TaskStore<State> {
  find(sessionID: string): TaskState<State> | undefined
  save(task: TaskState<State>): Promise<void>
  /** Marks a task as stopped, and writes the one record of that stop. */
  close(task: TaskState<State>, stop: Stop): OutcomeRecord
  /** Pauses a directory's tasks whose process has died, and returns those whose session has not been shown their stop. */
  recover(directory: string): Promise<TaskState<State>[]>
  /** Claims a session among all processes, goals and loops, and returns the release. The claim ends if its holder dies. */
  claim(sessionID: string): (() => void) | undefined
}

export function openTaskStore<State>(
  { kind, file, stateSchema, path }: TaskPolicy<State>,
  { env, clock, report }: { env: Env; clock: Clock; report(message: string): void },
): TaskStore<State> {
  const entrySchema = storedSchema.extend({ state: stateSchema })
  const reported = new Set<string>()

  function parse(stored: unknown): TaskFile<State> {
    const { runs: entries, unreadable = [] } = fileSchema.parse(stored)
    const runs = entries.flatMap((entry) => {
      const { data, error } = entrySchema.safeParse(entry)
      if (!error) return [data as Stored<State>]
      unreadable.push(entry)
      const message = `Cannot read one ${kind} in ${file} (${z.prettifyError(error)}). It is kept there under "unreadable".`
      if (!reported.has(message)) report(message)
      reported.add(message)
      return []
    })
    return { runs, ...(unreadable.length > 0 && { unreadable }) }
  }

  const store = openStore({
    file,
    version: 1,
    report,
    empty: (): TaskFile<State> => ({ runs: [] }),
    parse,
  })
  const lockFile = (sessionID: string): string =>
    join(folders(env).state, "drivers", `${encodeURIComponent(sessionID)}.lock`)
  const claim: TaskStore<State>["claim"] = (sessionID) => tryLock(lockFile(sessionID))

  function isOrphan({ status, sessionID }: Stored<State>): boolean {
    const release = status === "active" ? claim(sessionID) : undefined
    release?.()
    return release !== undefined
  }

  function close(task: TaskState<State>, stop: Stop): OutcomeRecord {
    const { outcome, reason } = stop
    const { spent, logged } = task
    const entry = {
      ...stop,
      kind,
      name: task.name,
      directory: task.directory,
      sessionID: task.sessionID,
      handoff: task.handoff,
      check: task.lastCheck,
      path: path?.(task),
      within: task.within,
      turns: spent.turns - logged.turns,
      tokens: spent.tokens - logged.tokens,
      cost: Number((spent.cost - logged.cost).toFixed(8)),
      durationMs: spent.ms - logged.ms,
    }
    task.status = outcome === "done" || outcome === "cancelled" ? "ended" : "paused"
    task.stop = { outcome, reason }
    task.logged = { ...spent }
    addHistory(task, `${outcome}: ${reason}`, clock.date())
    try {
      return recordOutcome(entry, env)
    } catch (error) {
      report(`Cannot write the outcome log: ${messageOf(error)}`)
      return { ...entry, at: new Date(clock.date()).toISOString() }
    }
  }

  return {
    close,
    claim,
    find: (sessionID) =>
      store
        .read()
        .runs.map(fromStored)
        .find((task) => task.sessionID === sessionID),
    save: (task) =>
      store.update((data) => {
        const entry = toStored(task)
        // An entry that could not be read back would be lost to its session.
        entrySchema.parse(entry)
        const others = data.runs.filter(({ sessionID }) => sessionID !== task.sessionID)
        // Ended tasks are dropped before paused ones, which could still be resumed.
        const dropped = ["ended", "paused"]
          .flatMap((status) => others.filter((other) => other.status === status))
          .slice(0, -KEPT_TASKS)
        data.runs = [...others.filter((other) => !dropped.includes(other)), entry]
        for (const { sessionID } of dropped) {
          const release = claim(sessionID)
          if (release) rmSync(lockFile(sessionID), { force: true })
          release?.()
        }
      }),
    async recover(directory) {
      const isDue = (entry: Stored<State>): boolean =>
        entry.directory === directory && (entry.untold || isOrphan(entry))
      if (!store.read().runs.some(isDue)) return []
      return store.update(({ runs }) =>
        runs.filter(isDue).map((entry) => {
          const task = { ...fromStored(entry), stopNotShown: undefined }
          if (!entry.untold)
            close(task, { outcome: "interrupted", reason: "The OpenCode that was running it has exited." })
          Object.assign(entry, toStored(task))
          return task
        }),
      )
    },
  }
}

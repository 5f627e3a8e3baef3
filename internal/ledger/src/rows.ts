import type { Task } from "@agent-perks/config/task"
import type { JsonObject } from "@agent-perks/system"
import type { Plan } from "./backlogs.ts"
import type { Ledger } from "./database.ts"
import { HELD } from "./schema.ts"
import type { Change, OutcomeRecord, Settlement, Starter } from "./types.ts"

/**
 * The stages of a run, in order, each with the state that people are shown. A process holds the row through all but the last
 * two. A delivery is `queued` until its next try, or until its reply is posted. A backlog has one stage of its own, which
 * takes no slot.
 */
const STATES = {
  submit: "waiting",
  admit: "waiting",
  prepare: "running",
  work: "running",
  collect: "finishing",
  verify: "checking",
  finish: "finishing",
  backlog: "running",
  queued: "queued",
  ended: "ended",
} as const
export type Stage = keyof typeof STATES
export type RunState = (typeof STATES)[Stage]

/** How an ending is to be made known. */
export interface Announcement {
  /** What the alert calls the work. There is no alert without it. */
  name?: string
  /** A run's task, masked with the secrets that its session had seen. */
  safeName?: string
  /** Whether the reason has been masked with the secrets that its session had seen. Unset if no agent had a part in it. */
  masked?: boolean
  /** Alert even if the user never switched Notifications on, as when a job is paused. A perk set to `false` still holds. */
  always?: boolean
}

export interface RunLimits {
  timeoutMs: number
  maxCost?: number
  maxCalls: number
  /** Only a goal has this. */
  maxTurns?: number
}

/** A wait for a model's provider that is down or has asked for one. Times are milliseconds since the epoch. */
export interface ProviderWait {
  since: number
  /** The next try. */
  until: number
  model: string
  /** The provider's own words. */
  reason: string
}

/** What the runner notes about a run. Work that needed no OpenCode has none of it. */
export interface RunDetails {
  starter?: Starter
  /** What it was asked to do. A reply has the task of the run that it answers. */
  task?: Task
  /** The command that its change is verified with: the task's, or else the project's. Only a run in a clone has one. */
  check?: string
  /** What the user wrote, if it is a reply. */
  answer?: string
  /** The checkout, and the commit in it, that its clone starts from. */
  start?: Record<"root" | "prefix" | "head" | "commit", string>
  /** What a delivery asked for, with its values filled in. */
  summary?: string
  /** When it got its slot. */
  startedAt?: number
  limits?: RunLimits
  /** What the goal or loop inside it had left of its own limits when it began. */
  taskLimits?: Omit<RunLimits, "maxCalls">
  turn?: number
  /** The tool call that is under way. */
  tool?: string
  /** Set while it waits for its provider, or for a slot behind a run that does. */
  providerWait?: ProviderWait
  /** How long its earlier waits for the provider took. They do not count against `taskLimits`. */
  waitedMs?: number
  /** The values of `--allow` that would have granted what was denied. */
  wanted?: string[]
  /** The root of the checkout that it may edit in place. Such runs take turns. */
  inPlace?: string
  /** The run whose work it goes on from. */
  from?: string
  /** The name of its workspace's folder. */
  workspace?: string
  change?: Change
  /** What has become of the change, such as "kept". */
  settled?: string
  settlement?: Settlement
  /** When a person dismissed it, through which row, and what its `attention` was until then. */
  dismissal?: { at: number; through: string; attention?: Row["attention"] }
  /** The checkout's commit that was last found not to hold its change. */
  absentFrom?: string
  /** Set if it only moves the change of the run `from` onto the checkout. */
  isRebase?: boolean
  /** Set if its work is in the commit of a later run of its task, whose verdict covers only that run's own work. */
  isFolded?: boolean
  /** Why its work is still in its workspace. */
  stranded?: string
  /** The options with which a reply carries it on. */
  carryOver?: JsonObject
  /** What `perks resume` needs besides, and the run that it has started in this one's place. */
  retry?: object
  resumedBy?: string
  /** How its work ended. This is kept from then until it is finished, so that another process could finish it. */
  result?: object
  /** Only a backlog has this. */
  plan?: Plan
  /** Set once a backlog's check has passed on its branch. From then on it has to pass. */
  hasPassed?: boolean
  /** The backlog that has gone on with this one's unfinished tasks, after this one was kept. */
  next?: string
  /** Which task of its backlog a run works on. */
  number?: number
  /** What a routine's gate found. */
  gate?: string
  /** How its alert went on each channel. */
  alert?: string
}

export interface Row extends Pick<OutcomeRecord, "kind" | "name" | "directory"> {
  id: string
  stage: Stage
  state: RunState
  at: number
  ref?: string
  key?: string
  sessionID?: string
  parent?: string
  cost: number
  calls: number
  tokens: number
  /** Set if it ended in a way that needs a person, or if a person has dismissed it. */
  attention?: "needed" | "answered" | "dismissed"
  details: RunDetails
  /** Its newest ending. */
  record?: OutcomeRecord
  announce?: Announcement
}

type Stored = Record<"ref" | "key" | "session" | "parent" | "record" | "attention" | "announce", string | null> &
  Omit<Row, "details" | "record" | "announce"> & { details: string }

/** Sums of prices are inexact. */
export const rounded = (dollars: number): number => Number(dollars.toFixed(8))

function toRow(stored: Stored): Row {
  const { id, stage, at, kind, name, directory, ref, key, session, parent, cost, calls, tokens, attention } = stored
  return {
    id,
    stage,
    state: STATES[stage],
    at,
    kind,
    name,
    directory,
    ref: ref ?? undefined,
    key: key ?? undefined,
    sessionID: session ?? undefined,
    parent: parent ?? undefined,
    cost: rounded(cost),
    calls,
    tokens,
    attention: attention ?? undefined,
    details: JSON.parse(stored.details),
    record: stored.record ? JSON.parse(stored.record) : undefined,
    announce: stored.announce ? JSON.parse(stored.announce) : undefined,
  }
}

export function selectRows(ledger: Ledger, where: string, ...values: (string | number)[]): Row[] {
  return ledger.query<Stored>(`SELECT * FROM runs WHERE ${where}`, ...values).map(toRow)
}

export const readRow = (ledger: Ledger, id: string): Row | undefined => selectRows(ledger, "id = ?", id)[0]

export const rowWithKey = (ledger: Ledger, key: string): Row | undefined => selectRows(ledger, "key = ?", key)[0]

/** The rows that some process holds, in the order in which they came. */
export const heldRows = (ledger: Ledger): Row[] => selectRows(ledger, `${HELD} ORDER BY seq`)

/** The deliveries that have had a try, and wait for the next or for their reply to be posted. */
export const queuedRows = (ledger: Ledger): Row[] =>
  // With SQS, another machine may finish a delivery, and this one never hears of it.
  selectRows(ledger, "stage = 'queued' AND at > ? ORDER BY at", Date.now() - 2 * 86_400_000)

/** The rows that have ended since a time, oldest first. */
export const rowsSince = (ledger: Ledger, since: number): Row[] =>
  selectRows(ledger, "at >= ? AND stage = 'ended' ORDER BY at, seq", since)

/** The rows that need a person, oldest first. */
export const rowsNeeded = (ledger: Ledger): Row[] => selectRows(ledger, "attention = 'needed' ORDER BY at, seq")

/** What a row was asked to do, in the task's own words and without its flags. A delivery's name is only that of its route. */
export const titleOf = ({ kind, name, details: { summary, task } }: Pick<Row, "kind" | "name" | "details">): string =>
  summary ? `${name}: ${summary}` : (kind === "run" && task?.text) || name

/** The newest run in a session that had a workspace, or was to go on from one. */
export const lastRunInSession = (ledger: Ledger, sessionID: string, except: string): Row | undefined =>
  selectRows(
    ledger,
    "session = ? AND id != ? AND coalesce(details ->> 'workspace', details ->> 'from') IS NOT NULL ORDER BY seq DESC LIMIT 1",
    sessionID,
    except,
  )[0]

/** The goal or loop that stopped last in a session, whichever run it was part of. */
export const lastGoalOrLoop = (ledger: Ledger, sessionID: string): Row | undefined =>
  selectRows(ledger, "session = ? AND kind IN ('goal', 'loop') ORDER BY seq DESC LIMIT 1", sessionID)[0]

/** The id of the run that has taken a change over, given what its row has as `settled`. */
export const successorOf = (settled = ""): string | undefined => /^continued by (\w+)$/.exec(settled)?.[1]

/** The goals and loops that ran inside a run. */
export const innerRows = (ledger: Ledger, { id, sessionID = "" }: Row): Row[] =>
  selectRows(ledger, "session = ? AND parent = ? ORDER BY seq", sessionID, id)

/** The row that a person means: by its id, a unique start of that, or the id of its job, delivery or session. */
export function findRow(ledger: Ledger, given: string): Row {
  const start = given.toLowerCase()
  const [first, second] = start ? selectRows(ledger, "id >= ? AND id < ? ORDER BY id LIMIT 2", start, `${start}~`) : []
  const newest = (column: string): Row | undefined =>
    selectRows(ledger, `${column} = ? AND parent IS NULL ORDER BY seq DESC LIMIT 1`, given)[0]
  const found = first?.id === start ? first : (newest("ref") ?? newest("session") ?? (second ? undefined : first))
  if (found) return found
  if (second)
    throw new Error(`Several runs begin with "${given}", such as ${first?.id} and ${second.id}. Give more of the id.`)
  throw new Error(`There is no run "${given}". \`perks ps\` and \`perks report\` show the ids.`)
}

/** Changes some of a row's details. `null` removes one. */
export function updateDetails(
  ledger: Ledger,
  id: string,
  changes: { [Key in keyof RunDetails]?: RunDetails[Key] | null },
): void {
  ledger.query("UPDATE runs SET details = json_patch(details, ?) WHERE id = ?", JSON.stringify(changes), id)
}

/** How many rows from before a time still need a person, and the time of the oldest. */
export function neededBefore(ledger: Ledger, before: number): { count: number; oldest: number | null } {
  const count = "SELECT count(*) AS count, min(at) AS oldest FROM runs WHERE attention = 'needed' AND at < ?"
  return ledger.query<{ count: number; oldest: number | null }>(count, before)[0] ?? { count: 0, oldest: null }
}

import { hash } from "node:crypto"
import type { Change, Outcome, Verification } from "@agent-perks/ledger"
import type { Ending, Screening } from "@agent-perks/runs"

/** The issue or pull request to comment on. */
export interface CommentTarget {
  repo: string
  number: string
  kind: "issue" | "pull"
  /** The event is one of GitLab's internal notes, so the answer must be one too. */
  internal?: true
  /** Kept only for a route that opens pull requests. A confidential issue is marked, and its title is left out. */
  title?: string
  confidential?: true
}

/**
 * An accepted webhook event. It holds only the sender's text, because the prompt always comes from the worker's own
 * config. Its field names are part of the stored format.
 */
export interface Delivery {
  route: string
  id: string
  event: string
  receivedAt: number
  /** The value of each variable in the route's prompt. Variables that the event lacks are left out. */
  values: Record<string, string>
  /** A hash of the body, set when the sender gave no id. It identifies duplicates for a few minutes only. */
  fingerprint?: string
  session?: string
  burst?: { key: string; windowMs: number; maxWaitMs: number }
  item?: CommentTarget
  /** Set when the delivery needs no agent, and so does not wait for a run's slot. */
  direct?: boolean
  /** Distinguishes a replay from a duplicate of the original. */
  replayedAt?: number
}

/** All that is posted. It travels with the delivery, since another machine or a replay has no row of the run that made it. */
export interface Reply {
  text: string
  /** Whether VibeGuard has masked `text`. */
  masked: boolean
  outcome: Outcome
  sessionID?: string
  cost?: number
  /** The change for a pull request, and what its description says of the run. */
  draft?: {
    change: Change
    screening?: Screening
    spending?: string
    check?: string
    verdict?: Pick<Verification, "verdict" | "summary">
  }
}

export interface Tries {
  /** Its row in the ledger, once it has had a run or has ended. */
  run?: string
  /** Failed tries: of the run, and then, counted afresh, of the post. */
  failures: number
  /** How often a process died while it held the delivery. */
  crashes?: number
  /** How often its run was refused for now. SQS counts each as a receipt, and none is a failure. */
  refusals?: number
  /** Why it waits for another try, or was merged. */
  reason?: string
  /** When a comment was first sent. It may have arrived without our hearing of it, so later tries look for it first. */
  postingSince?: number
  /** The result that an earlier release stored here, and that the ledger may not have. */
  imported?: Ending
}

/** `collect`: the agent has ended, and its work is not on a branch yet. A delivery that has ended keeps its last stage. */
export type DeliveryProgress = Tries &
  ({ stage: "run" | "collect"; reply?: undefined } | { stage: "post"; reply: Reply })

export const START: DeliveryProgress = { stage: "run", failures: 0 }

/** What the replay of a dead delivery starts with: the reply, if only its post had failed. */
export const forReplay = ({ reply, postingSince }: DeliveryProgress): DeliveryProgress =>
  reply ? { stage: "post", failures: 0, reply, postingSince } : START

export type Admission = "accepted" | "duplicate" | "full"

export type FinalState = "done" | "dead" | "cancelled"

export interface Tracked {
  delivery: Delivery
  progress: DeliveryProgress
}

/** A delivery that one worker holds until it calls `retry` or `finish`. */
export interface Lease extends Tracked {
  /** Aborts if the lease has expired, so that another worker may have the delivery. */
  lost?: AbortSignal
  save(progress: DeliveryProgress): void
  retry(progress: DeliveryProgress, delayMs: number): Promise<void>
  finish(progress: DeliveryProgress, state: FinalState): Promise<void>
  /** Returns the delivery to the queue as it was last saved, unless `retry` or `finish` has succeeded. */
  release(): Promise<void>
}

/** Waits a limited time for the next delivery, and resolves to `undefined` if none arrives. */
export interface TakeNext {
  (signal: AbortSignal): Promise<Lease | undefined>
  /** What has to be free before it may be called. A delivery that only needs posting needs nothing. */
  needs?: "budget" | "budget and slot"
}

export interface Queue {
  /** Resolves once the delivery is stored durably. */
  add(delivery: Delivery): Promise<Admission>
  /** Returns one function for each delivery that a worker may process at the same time. */
  slots(): TakeNext[]
  close(): Promise<void>
}

export type Log = (level: "info" | "warn" | "error", message: string) => void

/** An error that the intake answers with this HTTP status. */
export class HttpError extends Error {
  readonly status: number
  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export function digest(data: string | Uint8Array): string {
  return hash("sha256", data).slice(0, 32)
}

/** A lane is a route plus a `session` key. Its deliveries share a conversation, and run one after another. */
export function laneOf({ route, session }: Delivery): string | null {
  return session === undefined ? null : `${route}\n${session}`
}

export function labelOf({ route, id }: Delivery): string {
  return `${route} ${id}`
}

/** The same for all tries of a delivery, and different for a replay. */
export function identityOf(delivery: Delivery): string {
  return `${labelOf(delivery)} ${delivery.replayedAt ?? delivery.receivedAt}`
}

import { hash } from "node:crypto"
import type { Outcome } from "@agent-perks/outcomes"

/** The issue or pull request to comment on. */
export interface Item {
  repo: string
  number: string
  kind: "issue" | "pull"
  /** The event is one of GitLab's internal notes, so the answer must be one too. */
  internal?: true
}

/** An event, rendered. It holds the sender's text alone: the prompt always comes from the worker's own config. */
export interface Job {
  route: string
  id: string
  event: string
  receivedAt: number
  /** The text of each name in the route's prompt. Unresolved names are left out. */
  values: Record<string, string>
  /** What stands for the id when the sender gave none. It is recognised for a few minutes only. */
  fingerprint?: string
  session?: string
  burst?: { key: string; windowMs: number; maxWaitMs: number }
  item?: Item
  /** No agent is needed. */
  direct?: boolean
  /** Tells a replay from a duplicate. */
  replayedAt?: number
}

/** What has become of a job so far. Spending adds up over all tries. */
export interface Progress {
  /** Failed tries of the current stage: running, or posting the reply. */
  failures?: number
  /** How often a process died while it held the job. */
  crashes?: number
  outcome?: Outcome
  reason?: string
  sessionID?: string
  turns?: number
  tokens?: number
  cost?: number
  durationMs?: number
  denied?: string[]
  masked?: boolean
  /** Set once the agent has finished. From then on only the posting is retried. */
  reply?: string
}

export type Admission = "accepted" | "duplicate" | "full"

/** A job that one worker holds until it calls `retry` or `finish`. */
export interface Lease {
  job: Job
  progress: Progress
  /** Fires if the job may have gone to another worker. */
  lost?: AbortSignal
  save(progress: Progress): void
  retry(progress: Progress, delayMs: number): Promise<void>
  finish(progress: Progress, state: "done" | "dead"): Promise<void>
  /** Gives the job back as it was last saved, unless it is settled. */
  release(): Promise<void>
}

/** Waits a while for a job. */
export type Take = (signal: AbortSignal) => Promise<Lease | undefined>

export interface Queue {
  /** Resolves once the job would survive a crash. */
  add(job: Job): Promise<Admission>
  /** One for each job that a worker may hold at once. */
  slots(): Take[]
  close(): Promise<void>
}

export type Log = (level: "info" | "warn" | "error", message: string) => void

/** A request that is turned down with this status. */
export class Refusal extends Error {
  readonly status: number
  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export function digest(data: string | Uint8Array): string {
  return hash("sha256", data).slice(0, 32)
}

/** Jobs of one lane share a conversation, and run one after another. */
export function laneOf({ route, session }: Job): string | null {
  return session === undefined ? null : `${route}\n${session}`
}

export function labelOf({ route, id }: Job): string {
  return `${route} ${id}`
}

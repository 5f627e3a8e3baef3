/** How work can end, each with the words that people are shown. */
export const OUTCOMES = {
  done: "done",
  quiet: "had nothing to report",
  skipped: "skipped",
  blocked: "blocked",
  "needs-you": "needs you",
  stalled: "stalled",
  denied: "was denied a permission",
  budget: "out of budget",
  "timed-out": "timed out",
  failed: "failed",
  missed: "missed",
  /** By a signal, a crash or a restart. */
  interrupted: "interrupted",
  /** Only a person causes `paused` and `cancelled`. */
  paused: "paused",
  cancelled: "cancelled",
} as const
export type Outcome = keyof typeof OUTCOMES

/** What started an unattended run: `perks run`, a scheduled job or a gateway route. */
export interface Starter {
  kind: "run" | "job" | "route"
  name: string
}

/** Why work ended, for programs to branch on. The `reason` beside it is for people, and may be reworded. */
export type EndCode =
  | Outcome
  | "answered"
  | "invalid-input"
  | "invalid-config"
  | "load-failed"
  | "host-failed"
  | "session-missing"
  | "provider-error"
  | "run-cost-limit"
  | "run-call-limit"
  | "daily-limit"
  | "empty-reply"
  | "session-busy"
  | "ledger-failed"
  | "workspace-failed"
  | "stopped"

/** What a run in a workspace has brought back. */
export interface Change {
  branch: string
  /** The commit that the agent started from. */
  base: string
  /** Branches for what the agent left on other branches of its own, or in its stash. */
  others: string[]
  files: number
  /** Lines. */
  added: number
  removed: number
  /** The first hundred of the files. */
  paths: string[]
}

/** The result of a goal's or loop's check command. */
export interface Check {
  passed: boolean
  /** "`npm test` exited with 1" */
  summary: string
  /** The end of what it printed. */
  output: string
}

export interface OutcomeRecord {
  /** When it ended, in ISO 8601. */
  at: string
  kind: "goal" | "loop" | "run" | "job" | "delivery"
  /** The goal's condition, the run's prompt, or the loop's, job's or route's name. */
  name: string
  outcome: Outcome
  /** Missing where it would only repeat `outcome`. */
  code?: EndCode
  reason: string
  directory: string
  /** The id of its row in the ledger. */
  run?: string
  /** The job's or delivery's id. */
  id?: string
  sessionID?: string
  /** `turns`, `tokens`, `cost` and `durationMs` count from the start, or from the last resume, so that records can be summed. */
  turns?: number
  tokens?: number
  cost?: number
  durationMs?: number
  /** The agent's last words: what is done and what is left. */
  handoff?: string
  /** The permissions that were asked for and denied. */
  denied?: string[]
  /** What went wrong without ending the work. */
  warnings?: string[]
  change?: Change
  /** The last check of a goal or loop. */
  check?: Check
  /** The steps that a loop went through. */
  path?: string[]
  /** Set on a goal or loop inside an unattended run, whose own record holds the same cost. Leave these out of sums. */
  within?: Starter
}

/** Whether nothing more happens after this outcome until a person looks. */
export const needsPerson = (outcome: Outcome): boolean =>
  !["done", "quiet", "skipped", "paused", "cancelled"].includes(outcome)

import type { JsonObject } from "@agent-perks/system"
import type { Verification } from "./verification.ts"

interface OutcomeTraits {
  /** What people are shown. */
  words: string
  /** Nothing more happens until a person looks. */
  needsPerson?: true
  /** Something has happened that the user did not cause, and so does not know. */
  alerts?: true
  /** The agent has had its last word. Its reply can be posted, and another try must not pay for the work again. */
  answered?: true
  /** Its change may be the whole of the work. */
  complete?: true
}

const TROUBLE = { needsPerson: true, alerts: true } as const

const TRAITS = {
  done: { words: "done", alerts: true, answered: true, complete: true },
  quiet: { words: "had nothing to report", answered: true },
  skipped: { words: "skipped" },
  blocked: { words: "blocked", ...TROUBLE, answered: true },
  "needs-you": { words: "needs you", ...TROUBLE, answered: true },
  stalled: { words: "stalled", ...TROUBLE, answered: true },
  denied: { words: "was denied a permission", ...TROUBLE, answered: true, complete: true },
  budget: { words: "out of budget", ...TROUBLE },
  "timed-out": { words: "timed out", ...TROUBLE },
  failed: { words: "failed", ...TROUBLE },
  missed: { words: "missed", ...TROUBLE },
  /** By a signal, a crash or a restart. */
  interrupted: { words: "interrupted", ...TROUBLE },
  /** Only a person causes `paused` and `cancelled`. */
  paused: { words: "paused" },
  cancelled: { words: "cancelled" },
} as const

export type Outcome = keyof typeof TRAITS

/** How work can end. */
export const OUTCOMES: Record<Outcome, OutcomeTraits> = TRAITS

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
  | "trial-failed"
  | "session-missing"
  | "provider-error"
  | "provider-auth"
  | "provider-no-credit"
  | "provider-unavailable"
  | "run-cost-limit"
  | "run-call-limit"
  | "daily-limit"
  | "backlog-cost-limit"
  | "empty-reply"
  | "session-busy"
  | "ledger-failed"
  | "workspace-failed"
  | "not-collected"
  | "not-masked"
  | "no-change"
  | "check-cannot-work"
  | "check-fails"
  | "conflicts"
  | "not-joined"
  | "changes-settings"
  | "suspect"
  | "not-verified"
  | "stopped"

/** What a run in a workspace has brought back. */
export interface Change {
  branch: string
  /** The commit that the agent started from. */
  base: string
  /** The commit that the branch had when it came back. Earlier releases did not note it. */
  tip?: string
  /** Branches for what the agent left on other branches of its own, or in its stash. */
  others: string[]
  files: number
  /** Lines. */
  added: number
  removed: number
  /** The first hundred of the files. */
  paths: string[]
}

/** How a change was kept or discarded, as far as an undo has to know. */
export interface Settlement {
  at: number
  /** The commit of each branch that was deleted. The first is the change's own. */
  tips: string[]
  /** Set if the row needed a person until then. */
  wasNeeded?: boolean
  /** The trees of the user's files around a keep. */
  files?: Record<"before" | "after", string>
  /** The branch that the user was on at a keep. */
  branch?: string
  /** The commits that a keep has made. */
  commits?: string[]
  /** Set if the user has merged it with git. */
  byHand?: boolean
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
  kind: "goal" | "loop" | "run" | "job" | "delivery" | "backlog"
  /** The goal's condition, the run's prompt, or the loop's, job's, route's or list's name. */
  name: string
  outcome: Outcome
  /** Missing where it would only repeat `outcome`. */
  code?: EndCode
  reason: string
  directory: string
  /** The id of its row in the ledger. */
  run?: string
  /** The job's or delivery's id, or that of the backlog which a run is a task of. */
  id?: string
  sessionID?: string
  /** `turns`, `tokens`, `cost` and `durationMs` count from the start, or from the last resume, so that records can be summed. */
  turns?: number
  /** Model requests, over all tries. */
  calls?: number
  tokens?: number
  cost?: number
  durationMs?: number
  /** The models that answered, as `provider/model`, in the order of their first answers. */
  models?: string[]
  /** The agent's last words: what is done and what is left. */
  handoff?: string
  /** The permissions that were asked for and denied. */
  denied?: string[]
  /** What went wrong without ending the work. */
  warnings?: string[]
  change?: Change
  verification?: Verification
  /** The model, caps and other options of a run or job, which a reply to it takes over. */
  options?: JsonObject
  /** The last check of a goal or loop. */
  check?: Check
  /** The steps that a loop went through. */
  path?: string[]
  /** Set on a goal or loop inside an unattended run, whose own record holds the same cost. Leave these out of sums. */
  within?: Starter
}

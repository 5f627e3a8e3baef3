import type { PermissionRule } from "@agent-perks/builtin"
import type { Outcome, Starter } from "@agent-perks/outcomes"
import type { Env } from "@agent-perks/system"

/** Text from a stranger or a program. It reaches the model fenced as data, in a part of its own. */
export interface OutsideText {
  /** What it is, in the owner's words: "pull request title". */
  label: string
  text: string
}

export interface RunOptions {
  directory: string
  starter: Starter
  /** The owner's own text. It may be a command, such as `/goal …` or `/loop …`. Never fill outside text into it. */
  prompt: string
  outside?: OutsideText[]
  /** Standing instructions of ours, such as how to mark a quiet result. They are never read as a command or a flag. */
  instructions?: string
  agent?: string
  /** `provider/model`. */
  model?: string
  /** Covers the host's start too. A goal or loop wraps up before it. */
  timeoutMs: number
  /** Dollars, subagents included. No model call starts once this much is spent. */
  maxCost?: number
  /** Ends the run as `interrupted`. */
  signal?: AbortSignal
  /** Laid over our own environment. `undefined` removes a variable. */
  env?: Env
  /** A session to go on in. Default: a new one. */
  sessionID?: string
  /** The title of a new session, which saves the model call that would make one. */
  title?: string
  /** Rules for the session. The last that matches decides, and `ask` comes to `deny`. They stay with the session. */
  permission?: PermissionRule[]
  /** More plugins for the private host, as npm names or file URLs. The user's own load anyway. */
  plugins?: string[]
  onProgress?(progress: Progress): void
  /** Hears the dollars spent so far after each model call, for a caller that must know them even if it is killed. */
  onCost?(total: number): void
}

/** `session`: its id, once it exists. `note`: where a goal or loop stands. The rest are lines for a log, unmasked. */
export interface Progress {
  type: "session" | "note" | "tool" | "text" | "denied" | "retry"
  text: string
}

export interface RunResult {
  /** A plain prompt that was denied a permission and then answered is `denied`; a goal that got there anyway is `done`. */
  outcome: Outcome
  /** Masked like `safeText`. */
  reason: string
  /** Missing if the host did not start. */
  sessionID?: string
  /** Prompts answered. */
  turns: number
  /** Model calls answered, subagents' included, as in `tokens` and `cost`. */
  calls: number
  tokens: number
  cost: number
  durationMs: number
  denied: string[]
  /** The last reply as the model streamed it, before any plugin rewrote it. Read markers from this, with `endMarker`. */
  ownText: string
  /** The last reply as stored and shown. It may hold real credentials. */
  text: string
  /** `text` for sending elsewhere, masked inside the host if `masked`. Empty if the host could not be asked. */
  safeText: string
  /** Whether VibeGuard masked `safeText` and `reason`. */
  masked: boolean
}

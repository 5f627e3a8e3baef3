import type { Starter } from "@agent-perks/outcomes"
import type { Env } from "@agent-perks/system"

/**
 * Who wrote a text part of a user message. `user`: a person, now or as a job's or route's own prompt. `perks`: we did, as
 * a continuation or a command's answer. `outside`: a stranger or a program, as a webhook's payload or a gate's output.
 */
export type Author = "user" | "perks" | "outside"

/** The `metadata` for a text part that is not the user's own words. OpenCode stores it with the part. */
export function writtenBy(author: Exclude<Author, "user">): { perksAuthor: Author } {
  return { perksAuthor: author }
}

export function authorOf(part: { metadata?: Record<string, unknown> }): Author {
  const marked = part.metadata?.perksAuthor
  return marked === "perks" || marked === "outside" ? marked : "user"
}

/** The variables that mark a host as unattended, and say what started it. */
export function unattendedEnv({ kind, name }: Starter): Record<string, string> {
  return { PERKS_UNATTENDED: "1", PERKS_STARTER: `${kind}:${name}` }
}

export function starterOf(env: Env = process.env): Starter | undefined {
  const [, kind, name = ""] = /^(run|job|route):(.*)$/s.exec(env.PERKS_STARTER ?? "") ?? []
  return kind ? { kind: kind as Starter["kind"], name } : undefined
}

/** What the runner allows a whole unattended run. A goal or loop inside it wraps up in time. */
export interface Allowance {
  /** Milliseconds since the epoch. */
  deadline?: number
  /** Dollars. */
  maxCost?: number
}

export function allowanceEnv(allowance: Allowance): Record<string, string> {
  return { PERKS_ALLOWANCE: JSON.stringify(allowance) }
}

export function allowanceOf(env: Env = process.env): Allowance {
  return JSON.parse(env.PERKS_ALLOWANCE || "{}")
}

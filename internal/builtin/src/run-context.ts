import type { Caps, Starter } from "@agent-perks/ledger"
import { type Env, isUnattended } from "@agent-perks/system"

/** What the runner allows a whole unattended run. A goal or loop inside it wraps up in time. */
export interface Allowance {
  /** Milliseconds since the epoch. */
  deadline?: number
  /** Dollars. For a later try of a delivery, this is what is left. */
  maxCost?: number
  /** Set if the run works in a clone: the user's own checkout, and the project's folder in it. */
  checkout?: {
    root: string
    directory: string
    /** The user's last commit, if the clone has one more on top of it, with their uncommitted work. */
    head?: string
  }
  /** The run's check, for a goal or loop that names none of its own. */
  check?: string
  /** The run's row in the ledger, and the caps that each of its requests is checked against. */
  account?: { id: string; caps: Caps }
}

/** Whether a process is part of an unattended run, and on what terms. */
export interface RunContext extends Allowance {
  /** Nobody is there to answer. */
  unattended: boolean
  starter?: Starter
}

/** The variables that mark a private host, and every process that it starts, as part of an unattended run. */
export function unattendedEnv({ kind, name }: Starter, allowance: Allowance = {}): Record<string, string> {
  return { PERKS_UNATTENDED: "1", PERKS_STARTER: `${kind}:${name}`, PERKS_ALLOWANCE: JSON.stringify(allowance) }
}

export function runContext(env: Env): RunContext {
  const [, kind, name = ""] = /^(run|job|route):(.*)$/s.exec(env.PERKS_STARTER ?? "") ?? []
  return {
    ...JSON.parse(env.PERKS_ALLOWANCE || "{}"),
    unattended: isUnattended(env),
    starter: kind ? { kind, name } : undefined,
  }
}

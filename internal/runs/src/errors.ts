import type { EndCode, Outcome } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import type { Verdict } from "./types.ts"

/** What ends a run early, with a code that is known where it is thrown. */
export class RunError extends Error {
  readonly code: EndCode
  readonly outcome: Outcome
  constructor(code: EndCode, cause: unknown, outcome: Outcome = "failed") {
    super(messageOf(cause), { cause })
    this.code = code
    this.outcome = outcome
  }
}

/** For a promise's `catch`: gives its error a code, unless it already has one. */
export function failAs(code: EndCode): (error: unknown) => never {
  return (error) => {
    throw error instanceof RunError ? error : new RunError(code, error)
  }
}

export function verdictOf(error: unknown, otherwise: EndCode): Verdict {
  const { outcome, code, message } = error instanceof RunError ? error : new RunError(otherwise, error)
  return { outcome, code, reason: message }
}

const EVERY_RUN: (EndCode | undefined)[] = ["provider-auth", "provider-no-credit", "provider-unavailable"]

/** Whether every other run on that provider would fail too: its key is wrong, its account is empty, or it stays down. */
export const stopsEveryRun = ({ code }: { code?: EndCode }): boolean => EVERY_RUN.includes(code)

/** For what a run can do without. If the ledger cannot be written at all, the next model request is refused. */
export function attempt<Result>(use: () => Result): Result | undefined {
  try {
    return use()
  } catch {
    return undefined
  }
}

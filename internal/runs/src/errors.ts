import type { EndCode } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"

/** A run's failure whose code is known where it is thrown. */
export class RunError extends Error {
  readonly code: EndCode
  constructor(code: EndCode, cause: unknown) {
    super(messageOf(cause), { cause })
    this.code = code
  }
}

/** For a promise's `catch`: gives its error a code, unless it already has one. */
export function failAs(code: EndCode): (error: unknown) => never {
  return (error) => {
    throw error instanceof RunError ? error : new RunError(code, error)
  }
}

import { inspect } from "node:util"
import { withDeadline } from "@agent-perks/system"

export const TIMEOUT_MS = 10_000

/** Anything that a plugin threw or returned, as a short text. */
export function describe(value: unknown): string {
  try {
    const { message } = Object(value) as { message?: unknown }
    if (typeof message === "string") return message
    return inspect(value, { depth: 1, maxStringLength: 80, maxArrayLength: 5, breakLength: Infinity })
  } catch {
    return "a value that cannot be shown"
  }
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function"
}

/** The value of a promise that is already fulfilled, where the runtime can tell. That saves most async hooks a timer. */
export function settled(result: unknown): unknown {
  return result instanceof Promise && globalThis.Bun?.peek.status(result) === "fulfilled" ? Bun.peek(result) : result
}

export function inTime<Result>(work: PromiseLike<Result> | Result, timeoutMs: number): Promise<Result> {
  return withDeadline(work, timeoutMs, `it did not finish within ${timeoutMs / 1000} s`)
}

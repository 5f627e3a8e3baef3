import { setTimeout as sleep } from "node:timers/promises"

/** Resolves to the first truthy value that `check` gives. `what` describes the wait when it times out. */
export async function waitFor<Value>(
  check: () => Value | Promise<Value>,
  what: string | (() => string) = check.toString(),
  timeoutMs = 45_000,
): Promise<NonNullable<Exclude<Value, false>>> {
  const giveUp = Date.now() + timeoutMs
  while (Date.now() < giveUp) {
    const value = await check()
    if (value) return value as NonNullable<Exclude<Value, false>>
    await sleep(20)
  }
  throw new Error(`Waited ${timeoutMs} ms for ${typeof what === "string" ? what : what()}`)
}

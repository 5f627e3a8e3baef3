import { reloadsAreHeld } from "../reload-holds.ts"
import type { ReloadCheck } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import type { Shared } from "./shared.ts"

const CHECK_EVERY_MS = 1000

export interface Reloader {
  reloadWhen(check: ReloadCheck): () => void
  /** Lets the plugins be started afresh, whenever `isBusy` does not hold. */
  allow(isBusy: () => boolean): void
  /** Starts them afresh if that is due, and resolves when no reload is under way. It returns false if one has to wait. */
  reloadIfDue(atMessage: boolean): Promise<boolean>
}

/** The hub stops a listed builtin's own copy when it takes that builtin on, so all adapters have to start afresh together. */
async function restartAll({ adapters }: Shared): Promise<void> {
  await Promise.all([...adapters].map(({ stop }) => stop()))
  for (const { start } of adapters) await start()
  await Promise.all([...adapters].map(({ publish }) => publish()))
}

/** OpenCode 2 takes new tools and commands at any time. So only our plugins start afresh, and the directory stays loaded. */
export function createReloader(bridge: Bridge): Reloader {
  const checks = new Set<ReloadCheck>()
  let isBusy: (() => boolean) | undefined
  let timer: ReturnType<typeof setInterval> | undefined
  let underWay = Promise.resolve(true)

  async function attempt(atMessage: boolean): Promise<boolean> {
    // Every check runs, since each also keeps its own state up to date.
    if (!isBusy || [...checks].filter((check) => check(atMessage)).length === 0) return true
    if (isBusy() || bridge.translator.working.size > 0 || reloadsAreHeld()) return false
    bridge.shared.reloading = restartAll(bridge.shared)
    await bridge.shared.reloading
    return true
  }

  function reloadIfDue(atMessage: boolean): Promise<boolean> {
    underWay = underWay.then(() => attempt(atMessage))
    return underWay
  }

  return {
    reloadIfDue,
    reloadWhen(check) {
      checks.add(check)
      // No hook precedes OpenCode's own commands, so a command that replaces one has to be there before it is typed.
      // A failure stays in `underWay`, where the next message meets it.
      timer ??= setInterval(() => reloadIfDue(false).catch(() => {}), CHECK_EVERY_MS).unref()
      return () => {
        checks.delete(check)
        if (checks.size > 0) return
        clearInterval(timer)
        timer = undefined
      }
    },
    allow(given) {
      isBusy = given
    },
  }
}

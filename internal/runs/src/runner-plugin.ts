import { setTimeout as sleep } from "node:timers/promises"
import { hostContext, type LoadProblem, mergeHooks, protectEdits, refuseEdits } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import type { Hooks, Plugin } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/ledger"
import { foldPath, isWithin } from "@agent-perks/system"
import { guardRequests, type Halt } from "./request-guard.ts"

/** What the runner can call inside its private host. */
export interface RunnerCalls {
  /** What really loaded. */
  status(input: null): Promise<{ running: string[]; problems: LoadProblem[] }>
  /** Answers once no goal or loop drives the session. `halt` says why a model request was refused, if one was. */
  settle(input: { sessionID?: string }): Promise<{ record?: OutcomeRecord; halt?: Halt; refusals: string[] }>
  /** With no redactor, the texts come back as they are. If masking fails, none come back. */
  mask(input: { sessionID?: string; texts: string[] }): Promise<{ texts: string[]; masked: boolean }>
}

/** The plugin that the runner adds to its private host, for what can only be done or known in there. */
export const RunnerPlugin: Plugin = async (input) => {
  const context = hostContext(input, process.env)
  const { registry, run } = context
  const config = await loadConfig({ directory: input.directory, worktree: input.worktree })
  const records = new Map<string | undefined, OutcomeRecord>()
  const requests = guardRequests(run)
  const remember = (record: OutcomeRecord): unknown => records.set(record.sessionID, record)
  registry.stopListeners.add(remember)
  registry.runHalt = requests.halt

  const calls = {
    status: async () => ({ running: [...registry.builtins.keys()], problems: registry.problems }),
    async settle({ sessionID = "" }) {
      while (registry.drivers.has(sessionID)) await sleep(25)
      return { record: records.get(sessionID), halt: requests.halt(), refusals: [...registry.refusals] }
    },
    async mask({ sessionID, texts }) {
      const { redactor } = registry
      if (!redactor) return { texts, masked: false }
      return Promise.all(texts.map((text) => redactor.mask(text, sessionID))).then(
        (safe) => ({ texts: safe, masked: true }),
        () => ({ texts: [], masked: false }),
      )
    },
  } satisfies RunnerCalls

  const root = run.checkout && foldPath(run.checkout.root)
  const advice = `is in the user's own checkout. Edit the same file in your clone, under ${input.worktree}.`
  const checkoutGuard = root ? refuseEdits(input.directory, (path) => isWithin(path, root), advice) : {}
  const lifetime: Hooks = { dispose: async () => void registry.stopListeners.delete(remember) }
  return mergeHooks(
    requests.hooks,
    lifetime,
    context.opencode.runnerHooks(calls),
    checkoutGuard,
    protectEdits({ ...context, config }),
  )
}

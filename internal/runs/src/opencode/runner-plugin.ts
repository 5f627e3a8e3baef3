import { setTimeout as sleep } from "node:timers/promises"
import {
  commandsInClone,
  type Handover,
  hostContext,
  type LoadProblem,
  mergeHooks,
  protectEdits,
  refuseEdits,
} from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import type { Hooks, Plugin } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/ledger"
import { foldPath, isWithin } from "@agent-perks/system"
import type { OutageNews, OutageSettings } from "../outage.ts"
import { guardRequests, type Halt } from "./request-guard.ts"
import { withholdUnknownTools } from "./unknown-tools.ts"

/** What the runner can call inside its private host. */
export interface RunnerCalls {
  /** What really loaded. */
  status(input: null): Promise<{ running: string[]; problems: LoadProblem[] }>
  /** Answers once no goal or loop drives the session. `halt` says why a model request was refused, if one was. */
  settle(input: { sessionID?: string }): Promise<{ record?: OutcomeRecord; halt?: Halt; refusals: string[] }>
  /** Sets how trouble with the provider is dealt with. */
  outlast(input: OutageSettings): Promise<void>
  /** Answers when there is something new to say of such trouble. */
  news(input: null): Promise<OutageNews>
  /** Whether to prompt again after a turn's error. */
  goesOn(input: { sessionID: string; error: unknown }): Promise<boolean>
  /** What the redactor knows of a session, if there is a redactor. */
  secrets(input: { sessionID?: string }): Promise<{ handover?: Handover }>
}

/** The plugin that the runner adds to its private host, for what can only be done or known in there. */
export const RunnerPlugin: Plugin = async (input) => {
  const context = hostContext(input, process.env)
  const { registry, run } = context
  const config = await loadConfig({ directory: input.directory, worktree: input.worktree })
  const records = new Map<string | undefined, OutcomeRecord>()
  const requests = guardRequests(context)
  const remember = (record: OutcomeRecord): unknown => records.set(record.sessionID, record)
  registry.stopListeners.add(remember)
  registry.runHalt = requests.halt
  registry.outage = requests.outage

  const calls = {
    status: async () => ({ running: [...registry.builtins.keys()], problems: registry.problems }),
    async settle({ sessionID = "" }) {
      while (registry.drivers.has(sessionID)) await sleep(25)
      // A goal or loop has handed the session back with the note about its stop.
      if (!records.has(sessionID)) await requests.outage.handBack(sessionID).catch(() => {})
      return { record: records.get(sessionID), halt: requests.halt(), refusals: [...registry.refusals] }
    },
    outlast: async (settings) => requests.outage.configure(settings),
    news: requests.outage.news,
    goesOn: async ({ sessionID, error }) =>
      // A goal or loop goes on by itself.
      !registry.drivers.has(sessionID) && !records.has(sessionID) && requests.outage.goesOn(sessionID, error),
    secrets: async ({ sessionID }) => ({ handover: await registry.redactor?.handOver(sessionID) }),
  } satisfies RunnerCalls

  const root = run.checkout && foldPath(run.checkout.root)
  const advice = `is in the user's own checkout. Edit the same file in your clone, under ${input.worktree}.`
  const checkoutGuard = root ? refuseEdits(input.directory, (path) => isWithin(path, root), advice) : {}
  const lifetime: Hooks = { dispose: async () => void registry.stopListeners.delete(remember) }
  return mergeHooks(
    requests.hooks,
    lifetime,
    context.opencode.runnerHooks(calls),
    await withholdUnknownTools(context, config),
    checkoutGuard,
    run.checkout ? commandsInClone(input.directory, run.checkout.root, input.worktree) : {},
    protectEdits({ ...context, config }),
  )
}

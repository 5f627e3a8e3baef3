import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { mergeHooks } from "@agent-perks/builtin"
import type { Place } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { dig } from "@agent-perks/system"
import { cwdOf, type Facts } from "../run/facts.ts"
import { type Effects, runRules } from "../run/rules.ts"
import type { Catalog, Snapshot } from "../store/catalog.ts"
import { protectionHooks } from "./protect.ts"

/** `opencode run` ends at its idle event, so the rules for that event are given this long to finish. */
const LINGER_MS = 5000

export interface RuleContext {
  catalog: Catalog
  effects: Effects
  place: Place
  /** Whether the host sends the two tool events. The hub does, and OpenCode alone does not. */
  hosted: boolean
}

/** The six hooks of manifests, on OpenCode's. Only a block or a protected file makes one throw. */
export function ruleHooks({ catalog, effects, place, hosted }: RuleContext): Hooks {
  const { directory } = place
  const listening = new Set<Promise<unknown>>()
  /** What the newest call began with. Its after-hooks need no second look at the disk. */
  let begun: { callID: string; snapshot: Snapshot } | undefined
  const snapshotFor = (callID: unknown): Snapshot =>
    begun && begun.callID === callID ? begun.snapshot : catalog.current()

  const run = (facts: Facts, { stages } = catalog.current()): Promise<string | undefined> =>
    runRules(stages[facts.hook], facts, effects)

  function hear(type: string, properties: unknown): void {
    const snapshot = snapshotFor(dig(properties, ["callID"]))
    if (snapshot.stages.event[0]?.length === 0) return
    const { tool, args, sessionID } = (properties ?? {}) as Partial<Facts>
    const named = typeof tool === "string" ? tool : undefined
    const heard = run({ hook: "event", cwd: directory, type, properties, tool: named, args, sessionID }, snapshot)
    listening.add(heard)
    void heard.finally(() => listening.delete(heard))
  }

  const rules: Hooks = {
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      begun = { callID, snapshot: catalog.current() }
      const facts: Facts = {
        hook: "tool.execute.before",
        cwd: cwdOf(tool, args, directory),
        tool,
        sessionID,
        callID,
        args,
      }
      const refusal = await run(facts, begun.snapshot)
      if (refusal !== undefined) throw new Error(refusal)
      if (!hosted) hear(facts.hook, { tool, sessionID, callID, args })
    },
    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      const { title, output, metadata } = result
      const cwd = cwdOf(tool, args, directory)
      const facts: Facts = { hook: "tool.execute.after", cwd, tool, sessionID, callID, args, title, output, metadata }
      await run(facts, snapshotFor(callID))
      if (facts.title !== title) result.title = facts.title as string
      if (facts.output !== output) result.output = facts.output as string
      if (!hosted) hear(facts.hook, { tool, sessionID, callID, args, ...result })
    },
    event: async ({ event }) => hear(event.type, event.properties),
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      await run({ hook: "chat.system.transform", cwd: directory, sessionID, system })
    },
    async "shell.env"({ cwd, sessionID, callID }, output) {
      const env = {}
      await run({ hook: "shell.env", cwd: resolve(directory, cwd), sessionID, callID, env })
      Object.assign(output.env, env)
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      const [hook, snapshot] = ["experimental.chat.messages.transform", catalog.current()] as const
      if (snapshot.stages[hook][0]?.length === 0) return
      for (const { info, parts } of messages)
        await run({ hook, cwd: directory, sessionID: info.sessionID, role: info.role, parts }, snapshot)
    },
    async dispose() {
      await Promise.race([Promise.all(listening), sleep(LINGER_MS, undefined, { ref: false })])
    },
  }
  // The protection comes second, to see the arguments as the rules leave them.
  return mergeHooks(rules, protectionHooks(place, snapshotFor, hosted))
}

import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { Hooks } from "@agent-perks/core"
import { dig } from "@agent-perks/system"
import { cwdOf, type Facts } from "../run/facts.ts"
import { type Effects, runRules } from "../run/rules.ts"
import type { Catalog, Snapshot } from "../store/catalog.ts"

/** In OpenCode 1.19.5, `opencode run` exits at the idle event, so `dispose` waits this long for event rules to finish. */
const EXIT_WAIT_MS = 5000

export interface RuleContext {
  catalog: Catalog
  effects: Effects
  directory: string
  /** Whether the host sends the two tool events. The hub does, and OpenCode alone does not. */
  hosted: boolean
}

/** Connects the six manifest hooks to OpenCode's hooks. A hook throws only for a block. */
export function ruleHooks({ catalog, effects, directory, hosted }: RuleContext): Hooks {
  const pendingEvents = new Set<Promise<unknown>>()
  /** The snapshot taken for the latest tool call. Its later hooks reuse it, which saves checking the disk again. */
  let latestCall: { callID: string; snapshot: Snapshot } | undefined
  const snapshotFor = (callID: unknown): Snapshot =>
    latestCall && latestCall.callID === callID ? latestCall.snapshot : catalog.current()

  const run = (facts: Facts, { stages } = catalog.current()): Promise<string | undefined> =>
    runRules(stages[facts.hook], facts, effects)

  function onEvent(type: string, properties: unknown): void {
    const snapshot = snapshotFor(dig(properties, ["callID"]))
    if (snapshot.stages.event[0]?.length === 0) return
    const { tool, args, sessionID } = (properties ?? {}) as Partial<Facts>
    const named = typeof tool === "string" ? tool : undefined
    const finished = run({ hook: "event", cwd: directory, type, properties, tool: named, args, sessionID }, snapshot)
    pendingEvents.add(finished)
    void finished.finally(() => pendingEvents.delete(finished))
  }

  return {
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      latestCall = { callID, snapshot: catalog.current() }
      const facts: Facts = {
        hook: "tool.execute.before",
        cwd: cwdOf(tool, args, directory),
        tool,
        sessionID,
        callID,
        args,
      }
      const refusal = await run(facts, latestCall.snapshot)
      if (refusal !== undefined) throw new Error(refusal)
      if (!hosted) onEvent(facts.hook, { tool, sessionID, callID, args })
    },
    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      const { title, output, metadata } = result
      const cwd = cwdOf(tool, args, directory)
      const facts: Facts = { hook: "tool.execute.after", cwd, tool, sessionID, callID, args, title, output, metadata }
      await run(facts, snapshotFor(callID))
      if (facts.title !== title) result.title = facts.title as string
      if (facts.output !== output) result.output = facts.output as string
      if (!hosted) onEvent(facts.hook, { tool, sessionID, callID, args, ...result })
    },
    event: async ({ event }) => onEvent(event.type, event.properties),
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
      await Promise.race([Promise.all(pendingEvents), sleep(EXIT_WAIT_MS, undefined, { ref: false })])
    },
  }
}

import { setTimeout as sleep } from "node:timers/promises"
import { allowanceOf, board, callHost, finishedCall } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/outcomes"
import { type Answers, type Letter, type Questions, seal, unseal, WIRE_ROUTE } from "./wire.ts"

/** The plugin that the runner adds to its private host, for what can only be done or known in there. */
export const Companion: Plugin = async ({ client, directory }) => {
  const shared = board(directory)
  const { maxCost = Number.POSITIVE_INFINITY } = allowanceOf()
  const records = new Map<string | undefined, OutcomeRecord>()
  let cost = 0
  let capped = false
  const remember = (record: OutcomeRecord): unknown => records.set(record.sessionID, record)
  shared.listeners.add(remember)

  async function settle({ sessionID }: Questions["settle"]): Promise<Answers["settle"]> {
    while (shared.drivers.has(sessionID)) await sleep(25)
    return { record: records.get(sessionID), capped }
  }

  async function mask({ sessionID, texts }: Questions["mask"]): Promise<Answers["mask"]> {
    const { redactor } = shared
    if (!redactor) return { texts, masked: false }
    return Promise.all(texts.map((text) => redactor.mask(text, sessionID))).then(
      (safe) => ({ texts: safe, masked: true }),
      () => ({ texts: [], masked: false }),
    )
  }

  return {
    async config(config) {
      config.permission = {
        ...config.permission,
        ...{ question: "deny", plan_enter: "deny", plan_exit: "deny" },
      } as object
      // Refusing one of several waiting prompts refuses the others without a reason, which would end the turn.
      config.experimental = { ...config.experimental, ...({ continue_loop_on_deny: true } as object) }
    },
    async "shell.env"(_, { env }) {
      // With it, a command could answer its own permission prompts.
      env.OPENCODE_SERVER_PASSWORD = ""
    },
    async "chat.params"() {
      if (cost < maxCost) return
      capped = true
      throw new Error(`The run has reached its spending cap of $${maxCost}.`)
    },
    async event({ event }) {
      cost += finishedCall(event)?.cost ?? 0
      const letter = unseal(event)
      if (!letter || !("ask" in letter)) return
      const body = await (letter.ask === "settle" ? settle(letter.body) : mask(letter.body))
      await callHost(client, "post", WIRE_ROUTE, seal({ answer: letter.ask, body } as Letter))
    },
    dispose: async () => void shared.listeners.delete(remember),
  }
}

// OpenCode 2 has no place for some hooks. Each of them can keep a request from being made, so it is asked before a request
// instead, and the request stops if the hook would have prevented it.

import type { Config, HookInput, Hooks } from "@agent-perks/core"
import { HOOK_NAMES } from "@agent-perks/core/dispatcher"
import { isObject } from "@agent-perks/system"
import { AGENTS } from "../agents.ts"
import { sessionOf } from "../events.ts"
import { APPLIED_SETTINGS } from "../v2/config.ts"
import { offeredName } from "../v2/names.ts"
import type { Gap, GapListener } from "./gaps.ts"
import { changesSince, snapshot } from "./user-config.ts"

const PARTLY_OFFERED: [keyof Hooks, string][] = [
  [
    "command.execute.before",
    "its command.execute.before hook for OpenCode's own commands, or for templates with no fixed words,",
  ],
  ["experimental.provider.small_model", "its choice of model in experimental.provider.small_model"],
  ["provider", "the models that its provider hook adds or changes"],
]

export function gapsInHooks(hooks: Hooks): Gap[] {
  const respelt = Object.keys(hooks.tool ?? {}).find((name) => offeredName(name) !== name)
  return [
    ...PARTLY_OFFERED.flatMap(([hook, what]) => (hooks[hook] ? { what } : [])),
    ...(respelt ? [{ what: `its own spelling of tools such as ${respelt}, offered as ${offeredName(respelt)},` }] : []),
  ]
}

/** What OpenCode 2 leaves out of the changes that a `config` hook has made. */
function gapsInConfig(changes: Config): string[] {
  const settings = Object.entries(changes).flatMap(([key, value]) =>
    key === "experimental" && isObject(value) ? Object.keys(value).map((inner) => `${key}.${inner}`) : key,
  )
  const hasOptions = Object.values(changes.agent ?? {}).some((agent) => Object.keys(agent?.options ?? {}).length > 0)
  return [
    ...settings.flatMap((name) => (APPLIED_SETTINGS.includes(name) ? [] : `its change of the setting ${name}`)),
    ...("skills" in changes ? ["a command for each of its skills"] : []),
    ...(hasOptions ? ["any option of its agents that OpenCode does not know for the provider"] : []),
  ]
}

/** What a plugin has against a request, if anything. */
async function objection(
  hooks: Hooks,
  request: HookInput<"chat.params">,
  followsCompaction: boolean,
): Promise<string | undefined> {
  const { model, agent } = request
  const provider = { id: model.providerID, name: model.providerID, source: "config" as const, env: [], options: {} }
  const record = { ...provider, models: { [model.id]: model } } as never
  if (followsCompaction) {
    const output = { enabled: true }
    await hooks["experimental.compaction.autocontinue"]?.({ ...request, overflow: false }, output)
    if (!output.enabled) return "does not let the agent go on after a compaction. Send a message to go on"
  }
  if (agent === AGENTS.title) {
    const output: { model?: { id: string } } = {}
    await hooks["experimental.provider.small_model"]?.({ provider: record }, output as never)
    if (output.model && output.model.id !== model.id) return `wants titles from ${output.model.id}`
  }
  // The hook of a login lists its account's models, which it could not do here.
  if (hooks.provider?.id === model.providerID && hooks.provider.models && !hooks.auth)
    if (!(model.id in (await hooks.provider.models(record, {})))) return `does not allow the model ${model.id}`
  return undefined
}

/** A plugin's hooks, with those that OpenCode 2 lacks called from others. `onGap` hears of settings that have no effect. */
export function withStandIns(name: string, hooks: Hooks, onGap: GapListener): Hooks {
  // The loader refuses a plugin whose hook is not a function.
  if (HOOK_NAMES.some((hook) => hooks[hook] && typeof hooks[hook] !== "function")) return hooks
  const wrapped: Hooks = { ...hooks }
  const define = (more: Hooks): Hooks => Object.assign(wrapped, more)
  // A plugin's tools may change while it runs, and an instance of a class has its hooks on the prototype.
  Object.defineProperty(wrapped, "tool", { get: () => hooks.tool, enumerable: true })
  for (const hook of HOOK_NAMES) if (hooks[hook]) define({ [hook]: hooks[hook].bind(hooks) })

  if (hooks.config)
    define({
      async config(config) {
        const before = snapshot(config)
        await hooks.config?.(config)
        for (const what of gapsInConfig(changesSince(before, config))) await onGap({ what })
      },
    })

  if (!hooks.provider && !hooks["experimental.compaction.autocontinue"] && !hooks["experimental.provider.small_model"])
    return wrapped
  /** The sessions whose turn has been compacted, and has made no request since. */
  const compacted = new Set<string>()
  define({
    async "chat.params"(request, output) {
      const { sessionID, agent } = request
      const follows = agent !== AGENTS.title && compacted.delete(sessionID) && agent !== AGENTS.compaction
      if (agent === AGENTS.compaction) compacted.add(sessionID)
      const reason = await objection(hooks, request, follows)
      if (reason) throw new Error(`Perks stopped this request. Plugin ${name} ${reason}.`)
      await hooks["chat.params"]?.(request, output)
    },
    async event(input) {
      if (input.event.type === "session.idle") compacted.delete(sessionOf(input.event) ?? "")
      await hooks.event?.(input)
    },
  })
  return wrapped
}

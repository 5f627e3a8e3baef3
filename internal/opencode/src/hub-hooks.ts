import type { Dispatcher, HookName, Hooks, NamedHooks, Plugin, PluginInput } from "@agent-perks/core"
import { HOOK_NAMES, HOOK_POLICY } from "@agent-perks/core/dispatcher"
import { type JsonObject, messageOf, sharedState } from "@agent-perks/system"
import type { OpenCode, TextHook } from "./types.ts"
import { applyAssignments } from "./v1/outputs.ts"
import { answerFromHooks } from "./v1/permission-hook.ts"

/** How many plugins' `auth` or `provider` hooks the hub can pass on: one for each spare export of its entry point. */
export const MAX_LOGIN_PLUGINS = 16

/** Why the hub cannot pass on the login of the plugin in this place among those that have one. */
export function loginProblem({ line }: OpenCode, hooks: Hooks, index: number): string | undefined {
  if (line === 2 && hooks.provider) return "its provider hook cannot add or change models on OpenCode 2."
  if (index < MAX_LOGIN_PLUGINS) return undefined
  return `the hub passes on the auth and provider hooks of ${MAX_LOGIN_PLUGINS} plugins at most. List this one in opencode.json instead.`
}

/**
 * Hooks that hand OpenCode's calls to the plugins in a dispatcher, and that make up for what OpenCode 1 lacks of the
 * specification. In an `unattended` run the runner denies every prompt, so the `permission.ask` hook is not called.
 */
export function forwardHooks(
  opencode: OpenCode,
  dispatcher: Dispatcher & { plugins: NamedHooks[] },
  unattended: boolean,
): Hooks {
  const gates = HOOK_NAMES.filter(
    (hook) =>
      HOOK_POLICY[hook] === "block" &&
      (hook !== "permission.ask" || (opencode.line === 2 && !unattended)) &&
      dispatcher.has(hook),
  )
  const forward = (hook: HookName) => (input: never, output: JsonObject) =>
    applyAssignments(hook, output, () => dispatcher.trigger(hook, input, output as never))
  const forwarded: Hooks = Object.fromEntries(gates.map((hook) => [hook, forward(hook)]))
  const rewriters = dispatcher.plugins.flatMap(({ hooks }): TextHook | [] => hooks["experimental.text.complete"] ?? [])
  if (rewriters.length === 1)
    Object.assign(forwarded["experimental.text.complete"] ?? {}, { changesFrom: rewriters[0]?.changesFrom })
  return {
    ...forwarded,
    dispose: dispatcher.dispose,
    async config(config) {
      await dispatcher.trigger("config", config, undefined)
      // OpenCode sends this event to its HTTP clients only.
      dispatcher.emit({ type: "server.connected", properties: {} })
    },
    async event({ event }) {
      if (event.type === "permission.asked" && opencode.line === 1 && !unattended && dispatcher.has("permission.ask"))
        answerFromHooks(opencode, dispatcher, event.properties).catch((error) =>
          opencode.log("error", messageOf(error)),
        )
      dispatcher.emit(event)
    },
  }
}

/**
 * OpenCode 1 takes one `auth` hook from each exported function. So the hub exports many of these. The first that is called
 * runs `start`, and each call hands over the next of the hooks that it returned.
 */
export function hubExport(start: (input: PluginInput) => Promise<Hooks[]>): Plugin {
  return async function perks(input) {
    // OpenCode gives all plugins of one load the same input, so a hub that is listed twice starts once.
    const started = sharedState(input.directory, "hubs", () => new WeakMap<PluginInput, Promise<Hooks[]>>())
    const hooks = started.get(input) ?? start(input)
    started.set(input, hooks)
    return (await hooks).shift() ?? {}
  }
}

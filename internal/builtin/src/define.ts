import { type Declaration, loadConfig, type PerksConfig } from "@agent-perks/config"
import type { Hooks, Plugin, PluginInput, PluginOptions } from "@agent-perks/core"
import { refuseRequests } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { type HostContext, hostContext, reportLoadProblems } from "./context.ts"
import { blockUntilGuardsLoad } from "./late-guards.ts"
import { mergeHooks } from "./merge-hooks.ts"
import { protectEdits } from "./protect-edits.ts"
import type { RunningBuiltin } from "./registry.ts"

export interface BuiltinContext extends HostContext {
  config: PerksConfig
  /** From `["package", { … }]`. Pass them to `config.section`. */
  options: PluginOptions | undefined
  /** Whether our own loader started the builtin. Otherwise OpenCode did, from its `plugin` list. */
  hosted: boolean
}

/** Our own loader adds to a builtin's input what it has already worked out. */
export type HostedInput = PluginInput & { perks?: HostContext & { config: PerksConfig } }

/**
 * Makes a builtin's plugin function. The builtin stays off when its perk is `false`, runs once per directory however often
 * it is listed, and is in the project registry while it runs.
 */
export function defineBuiltin(
  { perk, guard }: Declaration,
  start: (context: BuiltinContext) => Promise<Hooks>,
): Plugin {
  async function startOnce(host: HostContext, input: HostedInput, listed: PluginOptions | undefined): Promise<Hooks> {
    const { directory, worktree } = input
    const hosted = input.perks !== undefined
    const config = input.perks?.config ?? (await loadConfig({ directory, worktree }))
    if (config.builtin(perk).perk === false)
      return guard ? blockUntilGuardsLoad({ ...host, config }, [perk], "Restart OpenCode to start it.") : {}

    const { builtins } = host.registry
    const { loadID } = host.opencode
    const otherCopy = builtins.get(perk)?.loadID === loadID ? builtins.get(perk) : undefined
    if (otherCopy && !hosted) return {}
    // The hub's copy replaces a listed one, because only the hub can give it its place among the other plugins.
    await otherCopy?.stop()

    const options = listed ?? otherCopy?.options
    const context = { ...host, config, options, hosted }
    const started = await start(context)
    const allowHookless = guard && host.opencode.requireHooks?.()
    const running: RunningBuiltin = { loadID, options, stop }
    // Our own loader protects the files once, for all of its builtins.
    const hooks: Hooks = { ...(hosted ? started : mergeHooks(started, protectEdits(context))), dispose: stop }
    async function stop(): Promise<void> {
      if (!hooks.dispose) return
      // A host has no way to remove a plugin, but it looks each hook up afresh in the object that it was given.
      for (const name of Object.keys(hooks)) delete hooks[name as keyof Hooks]
      if (builtins.get(perk) === running) builtins.delete(perk)
      allowHookless?.()
      await started.dispose?.()
    }
    builtins.set(perk, running)
    return hooks
  }

  return async function builtin(input: HostedInput, options) {
    if (input.perks) return startOnce(input.perks, input, options)
    const host = hostContext(input, process.env)
    try {
      return await startOnce(host, input, options)
    } catch (error) {
      // OpenCode would only log the throw, and go on without this builtin.
      const message = `${perk} did not start: ${messageOf(error)}`
      reportLoadProblems(host, { level: "error", message })
      if (!guard) return {}
      const allowHookless = host.opencode.requireHooks?.()
      return { ...refuseRequests(message), dispose: async () => allowHookless?.() }
    }
  }
}

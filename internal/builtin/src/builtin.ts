import { loadConfig, type Perk, type PerksConfig } from "@agent-perks/config"
import type { Hooks, Plugin, PluginInput, PluginOptions } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { board, type RunningBuiltin } from "./board.ts"
import { tellAtStart } from "./tell.ts"

export interface BuiltinContext extends PluginInput {
  config: PerksConfig
  /** From `["package", { … }]`. Pass them to `config.section`. */
  options: PluginOptions | undefined
}

/** What our own loader gives a builtin: the config that it has already read. */
export type HostedInput = PluginInput & { perksConfig?: PerksConfig }

export interface Builtin {
  perk: Perk
  /** A guard that cannot start stops model requests. Any other builtin only says so. */
  guard?: boolean
  start(context: BuiltinContext): Promise<Hooks>
}

/** Hooks that stop every model request. OpenCode shows the user a throw from `chat.params`, and from few other hooks. */
export function refuseRequests(reason: string, next = "restart OpenCode"): Hooks {
  return {
    "chat.params": async () => {
      throw new Error(`Perks stopped this request. ${reason}\nMend that, then ${next}.`)
    },
  }
}

/**
 * Makes a builtin's plugin function. It stays off when its perk is `false`, runs once per directory however often it is
 * listed, and is on the board while it runs.
 */
export function defineBuiltin({ perk, guard, start }: Builtin): Plugin {
  async function startOnce(input: HostedInput, listed: PluginOptions | undefined): Promise<Hooks> {
    const { client, directory, worktree, perksConfig } = input
    const config = perksConfig ?? (await loadConfig({ directory, worktree }))
    if (config.perks.get(perk)?.on === false) return {}

    const { builtins } = board(directory)
    const twin = builtins.get(perk)?.client === client ? builtins.get(perk) : undefined
    if (twin && !perksConfig) return {}
    // The hub's copy replaces a listed one, because only the hub can give it its place among the other plugins.
    await twin?.stop()

    const options = listed ?? twin?.options
    const started = await start({ ...input, config, options })
    const running: RunningBuiltin = { client, options, stop }
    const hooks: Hooks = { ...started, dispose: stop }
    async function stop(): Promise<void> {
      if (!hooks.dispose) return
      for (const name of Object.keys(hooks)) delete hooks[name as keyof Hooks]
      if (builtins.get(perk) === running) builtins.delete(perk)
      await started.dispose?.()
    }
    builtins.set(perk, running)
    return hooks
  }

  return async function builtin(input: HostedInput, options) {
    try {
      return await startOnce(input, options)
    } catch (error) {
      if (input.perksConfig) throw error
      // OpenCode would only log the throw, and go on without us.
      const reason = `${perk} did not start: ${messageOf(error)}`
      tellAtStart(input.client, "error", reason)
      return guard ? refuseRequests(reason) : {}
    }
  }
}

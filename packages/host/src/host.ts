import type { Dispatcher, DispatcherOptions, Event, Hooks, ToolDefinition } from "@agent-perks/core"
import { type ConfigOptions, loadConfig, type PerksConfig } from "@agent-perks/core/config"
import { createDispatcher } from "@agent-perks/core/dispatcher"
import { refuseRequests } from "@agent-perks/core/session"
import { type InputOptions, pluginInput } from "./input.ts"
import { type Loaded, type LoadOptions, loadPlugins, START_TIMEOUT_MS } from "./loader/load.ts"
import { dispatchOrder } from "./loader/order.ts"
import { type PlanOptions, planPlugins } from "./loader/plan.ts"

export type HostOptions = ConfigOptions & InputOptions & LoadOptions & DispatcherOptions & Partial<PlanOptions>

export interface Host extends Loaded, Dispatcher {
  config: PerksConfig
  /** Every plugin's tools. Of two with one name, the later plugin's. */
  tools: Record<string, ToolDefinition>
}

/**
 * Loads a project's plugins. One that fails is listed in `failures`; only a broken config rejects.
 *
 * @example
 * const host = await createHost({ directory })
 * const { env } = await host.trigger("shell.env", { cwd: directory }, { env: {} })
 * await host.dispose()
 */
export async function createHost(options: HostOptions): Promise<Host> {
  const config = await loadConfig(options)
  const plan = planPlugins(config, { insideOpenCode: false, ...options })
  const loaded = await loadPlugins(plan.plugins, await pluginInput(options, config), config, options)

  const guards = plan.plugins.filter((plugin) => plugin.kind === "builtin" && plugin.builtin.guard)
  const refusals = loaded.failures
    .filter(({ plugin }) => guards.some(({ name }) => name === plugin))
    .map(({ plugin, message }): { name: string; hooks: Hooks } => ({ name: plugin, hooks: refuseRequests(message) }))
  const dispatcher = createDispatcher(
    [...refusals, ...dispatchOrder(loaded.plugins, options.startTimeoutMs ?? START_TIMEOUT_MS)],
    options,
  )

  const isAlsoEvent = (hook: string): boolean =>
    (hook === "tool.execute.before" || hook === "tool.execute.after") && dispatcher.has("event")
  let disposed: Promise<void> | undefined

  return {
    config,
    plugins: loaded.plugins,
    failures: [...plan.failures, ...loaded.failures],
    warnings: [...config.warnings, ...loaded.warnings],
    tools: Object.assign({}, ...loaded.plugins.map(({ hooks }) => hooks.tool)),
    emit: dispatcher.emit,
    has: (hook) => dispatcher.has(hook) || isAlsoEvent(hook),
    trigger(hook, input, output) {
      const triggered = dispatcher.trigger(hook, input, output)
      if (!isAlsoEvent(hook)) return triggered
      return triggered.then((result) => {
        dispatcher.emit({ type: hook, properties: { ...input, ...result } } as Event)
        return result
      })
    },
    dispose() {
      disposed ??= dispatcher.dispose()
      return disposed
    },
  }
}

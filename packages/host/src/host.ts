import { log, refuseRequests } from "@agent-perks/builtin"
import { type ConfigOptions, loadConfig, type PerksConfig } from "@agent-perks/config"
import type { Dispatcher, DispatcherOptions, Event, Hooks, ToolDefinition } from "@agent-perks/core"
import { createDispatcher } from "@agent-perks/core/dispatcher"
import { fileLogins, type LoginStore } from "@agent-perks/plugin-auth/store"
import { type InputOptions, pluginInput } from "./input.ts"
import { type Loaded, type LoadOptions, loadPlugins, START_TIMEOUT_MS } from "./loader/load.ts"
import { dispatchOrder } from "./loader/order.ts"
import { type PlanOptions, planPlugins } from "./loader/plan.ts"
import { type Auth, createAuth } from "./logins.ts"
import type { Messages } from "./messages/types.ts"

interface EmbedOptions {
  /** Where `host.auth` keeps credentials. Default: a private file in the state folder. */
  logins?: LoginStore
  /** Whether to load TinyAGI's plugins although no config sets their perk. Default: true, except inside OpenCode. */
  messagePlugins?: boolean
}

export type HostOptions = ConfigOptions &
  InputOptions &
  LoadOptions &
  DispatcherOptions &
  EmbedOptions &
  Partial<PlanOptions>

export interface Host extends Loaded, Dispatcher {
  config: PerksConfig
  /** Every plugin's tools. Of two with one name, the later plugin's. Those of manifests come and go. */
  readonly tools: Record<string, ToolDefinition>
  /** The HTTP API for perks and manifests. It checks no token, so whoever serves it must. */
  fetch(request: Request): Promise<Response>
  messages: Messages
  auth: Auth
}

function notLoaded(): never {
  throw new Error("Message plugins are not loaded in this host. Set perks.tinyagi to true")
}

const NO_MESSAGES: Messages = {
  plugins: [],
  transformIncoming: notLoaded,
  transformOutgoing: notLoaded,
  emit: notLoaded,
  handle: notLoaded,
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
  const { insideOpenCode = false, messagePlugins = !insideOpenCode } = options
  const plan = planPlugins(config, { ...options, insideOpenCode })
  const input = await pluginInput(options, config)

  const layer =
    messagePlugins || config.perks.get("tinyagi")?.on
      ? await (await import("./messages/start.ts")).startMessages(config, input.client, insideOpenCode)
      : undefined
  const messages = layer?.messages ?? NO_MESSAGES
  const logins = options.logins ?? fileLogins(config.env, (message) => log(input.client, "error", message))
  // OpenCode keeps its logins itself.
  const services = { messages, logins: insideOpenCode ? undefined : logins }
  const loaded = await loadPlugins([...plan.internal, ...plan.plugins], input, config, options, services)

  const guards = plan.plugins.filter((plugin) => plugin.kind === "builtin" && plugin.builtin.guard)
  const refusals = loaded.failures
    .filter(({ plugin }) => guards.some(({ name }) => name === plugin))
    .map(({ plugin, message }): { name: string; hooks: Hooks } => ({
      name: plugin,
      hooks: refuseRequests(message, insideOpenCode ? "send your message again" : "create the host again"),
    }))
  const dispatcher = createDispatcher(
    [...refusals, ...dispatchOrder(loaded.plugins, options.startTimeoutMs ?? START_TIMEOUT_MS)],
    options,
  )

  const isAlsoEvent = (hook: string): boolean =>
    (hook === "tool.execute.before" || hook === "tool.execute.after") && dispatcher.has("event")
  let routes: Promise<Host["fetch"]> | undefined
  let disposed: Promise<void> | undefined

  return {
    config,
    plugins: loaded.plugins,
    failures: [...plan.failures, ...loaded.failures, ...(layer?.failures ?? [])],
    warnings: [...config.warnings, ...loaded.warnings, ...(layer?.warnings ?? [])],
    messages,
    auth: createAuth(loaded.plugins, logins),
    get tools() {
      return Object.assign({}, ...loaded.plugins.map(({ hooks }) => hooks.tool))
    },
    async fetch(request) {
      routes ??= import("./http/routes.ts").then(({ createRoutes }) => createRoutes(options))
      return (await routes)(request)
    },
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
      disposed ??= dispatcher.dispose().then(layer?.close)
      return disposed
    },
  }
}

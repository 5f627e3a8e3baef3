import { type HostContext, hostContext, protectEdits } from "@agent-perks/builtin"
import { type ConfigOptions, loadConfig, type PerksConfig } from "@agent-perks/config"
import type { Dispatcher, DispatcherOptions, Event, NamedHooks, ToolDefinition } from "@agent-perks/core"
import { createDispatcher } from "@agent-perks/core/dispatcher"
import { refuseRequests } from "@agent-perks/opencode"
import { adoptPlugins } from "@agent-perks/opencode/hub"
import { fileLogins, type LoginStore } from "@agent-perks/plugin-auth/store"
import { type InputOptions, pluginInput } from "./input.ts"
import type { Failure } from "./loader/failure.ts"
import { type Loaded, type LoadOptions, loadPlugins, START_TIMEOUT_MS } from "./loader/load.ts"
import { dispatchOrder } from "./loader/order.ts"
import { type Planned, planPlugins } from "./loader/plan.ts"
import { type Auth, createAuth } from "./logins.ts"
import { declaration as messagesBuiltin } from "./messages/declaration.ts"
import type { Messages } from "./messages/types.ts"

interface EmbedOptions {
  /** Where `host.auth` keeps credentials. Default: a private file in the state folder. */
  logins?: LoginStore
  /** Whether to load TinyAGI's plugins although no config sets their perk. Default: true. */
  messagePlugins?: boolean
  /** Asks a person, and says whether they approve. Without it, all that needs consent is refused. */
  onConsent?(text: string): boolean | Promise<boolean>
}

export type HostOptions = ConfigOptions & InputOptions & LoadOptions & DispatcherOptions & EmbedOptions

export interface Host extends Loaded, Dispatcher {
  config: PerksConfig
  /** Every plugin's tools. Of two with one name, the later plugin's. The tools of manifests can change at any time. */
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
export function createHost(options: HostOptions): Promise<Host> {
  return startHost(options)
}

/** Hooks that stop model requests, for each guard that is on and failed to load. */
function refusalsFor(planned: Planned[], failures: Failure[], next: string): NamedHooks[] {
  const guards = planned.filter((plugin) => plugin.kind === "builtin" && plugin.builtin.guard).map(({ name }) => name)
  return failures
    .filter(({ plugin }) => guards.includes(plugin))
    .map(({ plugin, message }) => ({ name: plugin, hooks: refuseRequests(message, next) }))
}

/** The hub passes the `openCode` that it runs inside. An embedding program has none. */
export async function startHost(options: HostOptions, openCode?: HostContext): Promise<Host> {
  const config = await loadConfig(options)
  const insideOpenCode = openCode !== undefined
  const adoption = openCode && adoptPlugins(openCode.opencode, openCode.directory)
  const plan = planPlugins(config, insideOpenCode, adoption)
  const input = await pluginInput(options, config)
  const context = { ...(openCode ?? hostContext(input, config.env, options)), config }

  const { messagePlugins = !insideOpenCode } = options
  const layer =
    messagePlugins || config.builtin(messagesBuiltin.perk).on
      ? await (await import("./messages/start.ts")).startMessages(config, input.client, openCode?.opencode)
      : undefined
  const messages = layer?.messages ?? NO_MESSAGES
  const logins = options.logins ?? fileLogins(config.env, (message) => context.opencode.log("error", message))
  // OpenCode keeps its logins itself.
  const services = { perks: context, messages, logins: insideOpenCode ? undefined : logins }
  const loaded = await loadPlugins([...plan.internal, ...plan.plugins], input, config, options, services, adoption)

  // An embedding program that uses no builtin has only asked for a loader, and its tools may have nothing to do with ours.
  const protects = insideOpenCode || plan.plugins.some(({ kind }) => kind === "builtin")
  const dispatcher = createDispatcher(
    [
      ...refusalsFor(
        plan.plugins,
        loaded.failures,
        insideOpenCode ? "send your message again" : "create the host again",
      ),
      ...dispatchOrder(loaded.plugins, options.startTimeoutMs ?? START_TIMEOUT_MS),
      ...(protects ? [{ name: "perks", hooks: protectEdits(context) }] : []),
    ],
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

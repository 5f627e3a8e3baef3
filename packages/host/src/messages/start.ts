import { hint, type PerksConfig } from "@agent-perks/config"
import type { Client } from "@agent-perks/core"
import type { HookFailure } from "@agent-perks/core/dispatcher"
import type { OpenCode } from "@agent-perks/opencode"
import { type Failure, failure, type Stage } from "../loader/failure.ts"
import { discoverPlugins, type Found } from "./discover.ts"
import { createEvents, EVENT_NAMES, type Listener } from "./events.ts"
import { handleMessage } from "./flow.ts"
import { readPlugin } from "./module.ts"
import { describe, inTime, isThenable, settled, TIMEOUT_MS } from "./results.ts"
import { catchStrayRejections, createScope, outsideScopes, type Scope } from "./scope.ts"
import { createTransforms, type Running } from "./transforms.ts"
import type { Messages, PluginContext } from "./types.ts"

const LEVELS = ["debug", "info", "warn", "error"] as const

export interface MessageLayer {
  messages: Messages
  failures: Failure[]
  warnings: string[]
  /** Waits for listeners and log lines that are under way, then stops the plugins' intervals. */
  close(): Promise<void>
}

/** A typo in this one setting is only a warning, so that the filters still run. zod is loaded only if there is a section to parse. */
async function readTimeout(config: PerksConfig, warnings: string[]): Promise<number> {
  try {
    if (config.origin(["tinyagi"]))
      return config.section("tinyagi", (await import("./settings.ts")).settingsSchema).timeoutMs
  } catch (error) {
    warnings.push(describe(error))
  }
  return TIMEOUT_MS
}

/** Loads and activates the plugins in TinyAGI's home, unless their perk is `false`. An embedded host has no `opencode`. */
export async function startMessages(config: PerksConfig, client: Client, opencode?: OpenCode): Promise<MessageLayer> {
  const discovery = discoverPlugins(config.env)
  const { home, found, warnings } =
    config.builtin("tinyagi").perk === false ? { ...discovery, found: [], warnings: [] as string[] } : discovery
  const timeoutMs = await readTimeout(config, warnings)
  const failures: Failure[] = []
  const running: Running[] = []
  const pending = new Set<Promise<unknown>>()

  function track(work: Promise<unknown>): Promise<unknown> {
    const forget = (): boolean => pending.delete(done)
    const done: Promise<unknown> = work.then(forget, forget)
    pending.add(done)
    return work
  }

  function log(plugin: string, named: unknown, text: unknown): void {
    const level = LEVELS.find((known) => known === String(named).toLowerCase()) ?? "info"
    const message = `[plugin:${plugin}] ${typeof text === "string" ? text : describe(text)}`
    track(outsideScopes(() => client.app.log({ body: { service: "tinyagi", level, message } })))
  }

  function onError({ plugin, hook, error }: HookFailure<string>): void {
    const message = `${hook} failed: ${typeof error === "string" ? error : describe(error)}`
    // A filter that was skipped matters to the user, who does not read OpenCode's log.
    if (opencode && hook.startsWith("transform")) opencode.notifyUser("error", `[plugin:${plugin}] ${message}`)
    else log(plugin, "error", message)
  }

  const events = createEvents(onError)

  function contextOf(name: string, scope: Scope): PluginContext & { getTinyClawHome(): string } {
    return {
      on(type: string, listener: unknown) {
        if (typeof listener !== "function") throw new TypeError(`ctx.on("${type}") needs a function`)
        if (scope.isClosed()) return
        if (!EVENT_NAMES.includes(type))
          return log(name, "warn", `there is no event "${type}"; ${hint(type, EVENT_NAMES)}`)
        events.on(name, type, function boundedListener(event) {
          const result = settled(scope.run(() => (listener as Listener)(event)))
          return isThenable(result) ? track(inTime(result, timeoutMs)) : undefined
        })
      },
      log: (level, message) => log(name, level, message),
      getTinyAGIHome: () => home,
      // This was its name before TinyAGI was renamed, and published plugins still use it.
      getTinyClawHome: () => home,
    }
  }

  function stop({ name, scope }: Pick<Running, "name" | "scope">): void {
    scope.close()
    events.off(name)
  }

  async function start({ name, file }: Found): Promise<void> {
    const scope = createScope((error) => onError({ plugin: name, hook: "background work", error }))
    const bounded = <Result>(work: () => Result | Promise<Result>): Promise<Result> =>
      inTime(scope.run(work), timeoutMs)
    let stage: Stage = "import"
    try {
      const plugin = await bounded(() => readPlugin(file, (message) => warnings.push(`Plugin ${name} ${message}`)))
      stage = "start"
      await bounded(() => plugin.activate?.(contextOf(name, scope)))
      running.push({ name, scope, hooks: plugin.hooks ?? {} })
    } catch (error) {
      stop({ name, scope })
      const printable = typeof Object(error).message === "string" ? error : describe(error)
      const failed = { ...failure({ name, source: file }, stage, printable), cause: error }
      failures.push(failed)
      // The hub announces its failures by itself.
      if (!opencode) log(name, "error", failed.message)
    }
  }

  // OpenCode already survives an unhandled rejection.
  if (found.length > 0 && !opencode) catchStrayRejections()
  for (const plugin of found) await start(plugin)
  const transform = createTransforms(running, timeoutMs, onError)

  const messages: Messages = {
    plugins: running.map(({ name }) => name),
    emit: events.emit,
    transformIncoming: (text, context) =>
      transform("transformIncoming", text, { ...context, originalMessage: context?.originalMessage ?? text }),
    transformOutgoing: (text, context) => transform("transformOutgoing", text, context),
    handle: (incoming, invoke) => handleMessage(messages, incoming, invoke),
  }

  async function close(): Promise<void> {
    await Promise.all(pending)
    running.forEach(stop)
    // Those listeners may have logged something as they ended.
    await Promise.all(pending)
  }
  return { messages, failures, warnings, close }
}

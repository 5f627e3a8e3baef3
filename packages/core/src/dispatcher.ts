import { HOOK_NAMES, HOOK_POLICY } from "./policy.ts"
import type { Event } from "./types/events.ts"
import type { HookInput, HookName, HookOutput, Hooks } from "./types/hooks.ts"

export { HOOK_NAMES, HOOK_POLICY }

export interface NamedHooks {
  name: string
  hooks: Hooks
}

export interface HookFailure {
  plugin: string
  hook: HookName
  error: unknown
}

export interface DispatcherOptions {
  /** Hears of each throw that does not block. Default: a line on stderr. */
  onError?: (failure: HookFailure) => void
}

export interface Dispatcher {
  /** Runs a hook in each plugin that has it, one after another, and resolves to `output`. */
  trigger<Name extends HookName>(
    hook: Name,
    input: HookInput<Name>,
    output: HookOutput<Name>,
  ): Promise<HookOutput<Name>>
  /** Hands an event to every listener, without waiting for any. */
  emit(event: Event): void
  has(hook: HookName): boolean
  /** Runs the `dispose` hooks, last plugin first. */
  dispose(): Promise<void>
}

type Handler = (input: unknown, output: unknown) => unknown

const peek = typeof Bun === "undefined" ? undefined : Bun.peek.status

/** Most async handlers never suspend. Bun can tell, which saves a trip through the microtask queue for each. */
function unfinished(result: unknown): boolean {
  if (result instanceof Promise) return peek?.(result) !== "fulfilled"
  return typeof (result as PromiseLike<unknown> | undefined)?.then === "function"
}

async function run(handlers: Handler[], input: unknown, output: unknown): Promise<unknown> {
  for (let index = 0; index < handlers.length; index++) {
    const result = (handlers[index] as Handler)(input, output)
    if (unfinished(result)) await result
  }
  return output
}

function reporting(handler: Handler, report: (error: unknown) => void): Handler {
  return function reportingHandler(input, output) {
    try {
      const result = handler(input, output)
      return unfinished(result) ? Promise.resolve(result).catch(report) : undefined
    } catch (error) {
      return report(error)
    }
  }
}

function printFailure({ plugin, hook, error }: HookFailure): void {
  console.error(`Plugin ${plugin} failed in its ${hook} hook:`, error)
}

/**
 * Indexes the plugins' hooks once, so that a call visits only the plugins that have that hook.
 *
 * @example
 * const dispatcher = createDispatcher([{ name: "guard", hooks }])
 * const { args } = await dispatcher.trigger("tool.execute.before", call, { args: { command: "ls" } })
 */
export function createDispatcher(plugins: readonly NamedHooks[], options: DispatcherOptions = {}): Dispatcher {
  const { onError = printFailure } = options

  function handlersOf(hook: HookName): Handler[] {
    const handlers = plugins.flatMap(({ name, hooks }) => {
      const found: unknown = hooks[hook]
      if (!found) return []
      if (typeof found !== "function")
        throw new TypeError(`Plugin ${name}: "${hook}" is a ${typeof found}, not a function`)
      const handler: Handler = found.bind(hooks)
      return HOOK_POLICY[hook] === "block"
        ? handler
        : reporting(handler, (error) => onError({ plugin: name, hook, error }))
    })
    return hook === "dispose" ? handlers.reverse() : handlers
  }

  const table = Object.fromEntries(HOOK_NAMES.map((hook) => [hook, handlersOf(hook)])) as Record<HookName, Handler[]>

  return {
    trigger: (hook, input, output) => run(table[hook] ?? [], input, output) as Promise<typeof output>,
    emit(event) {
      for (const listener of table.event) listener({ event }, undefined)
    },
    has: (hook) => table[hook].length > 0,
    dispose: () => run(table.dispose, undefined, undefined) as Promise<void>,
  }
}

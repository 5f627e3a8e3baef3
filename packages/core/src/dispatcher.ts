import { HOOK_NAMES, HOOK_POLICY, type Policy } from "./policy.ts"
import type { Event } from "./types/events.ts"
import type { HookInput, HookName, HookOutput, Hooks } from "./types/hooks.ts"

export { HOOK_NAMES, HOOK_POLICY, type Policy }

export interface NamedHooks {
  name: string
  hooks: Hooks
}

export interface HookFailure<Name extends string = HookName> {
  plugin: string
  hook: Name
  error: unknown
}

export interface DispatcherOptions {
  /** Called for each throw that does not block. Default: a line on stderr. */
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
function isPending(result: unknown): boolean {
  if (result instanceof Promise) return peek?.(result) !== "fulfilled"
  return typeof (result as PromiseLike<unknown> | undefined)?.then === "function"
}

async function run(handlers: Handler[], input: unknown, output: unknown): Promise<unknown> {
  for (let index = 0; index < handlers.length; index++) {
    const result = (handlers[index] as Handler)(input, output)
    if (isPending(result)) await result
  }
  return output
}

function reporting(handler: Handler, report: (error: unknown) => void): Handler {
  return function reportingHandler(input, output) {
    try {
      const result = handler(input, output)
      return isPending(result) ? Promise.resolve(result).catch(report) : undefined
    } catch (error) {
      return report(error)
    }
  }
}

function printFailure({ plugin, hook, error }: HookFailure): void {
  console.error(`Plugin ${plugin} failed in its ${hook} hook:`, error)
}

/** The dispatch loop over any set of hooks. */
export interface HookTable<Name extends string> {
  /** Calls each plugin's handler in turn, and resolves to `output`. */
  run(hook: Name, input: unknown, output: unknown): Promise<unknown>
  /** Calls each plugin's handler without waiting. */
  notify(hook: Name, input: unknown): void
  has(hook: Name): boolean
}

/** Indexes the hooks that `policy` names once, so that a call visits only the plugins that have that hook. */
export function createHookTable<Name extends string>(
  policy: Readonly<Record<Name, Policy>>,
  plugins: readonly { name: string; hooks: Partial<Record<NoInfer<Name>, unknown>> }[],
  onError: (failure: HookFailure<Name>) => void,
): HookTable<Name> {
  function handlersOf(hook: Name): Handler[] {
    const handlers = plugins.flatMap(({ name, hooks }) => {
      const found: unknown = hooks[hook]
      if (!found) return []
      if (typeof found !== "function")
        throw new TypeError(`Plugin ${name}: "${hook}" is a ${typeof found}, not a function`)
      const handler: Handler = found.bind(hooks)
      return policy[hook] === "block" ? handler : reporting(handler, (error) => onError({ plugin: name, hook, error }))
    })
    return hook === "dispose" ? handlers.reverse() : handlers
  }

  const names = Object.keys(policy) as Name[]
  const table = Object.fromEntries(names.map((hook) => [hook, handlersOf(hook)])) as Record<Name, Handler[]>

  return {
    run: (hook, input, output) => run(table[hook] ?? [], input, output),
    notify(hook, input) {
      for (const handler of table[hook]) handler(input, undefined)
    },
    has: (hook) => table[hook].length > 0,
  }
}

/**
 * Runs OpenCode's hooks, each under its policy.
 *
 * @example
 * const dispatcher = createDispatcher([{ name: "guard", hooks }])
 * const { args } = await dispatcher.trigger("tool.execute.before", call, { args: { command: "ls" } })
 */
export function createDispatcher(plugins: readonly NamedHooks[], options: DispatcherOptions = {}): Dispatcher {
  const table = createHookTable(HOOK_POLICY, plugins, options.onError ?? printFailure)
  return {
    trigger: table.run as Dispatcher["trigger"],
    emit: (event) => table.notify("event", { event }),
    has: table.has,
    dispose: () => table.run("dispose", undefined, undefined) as Promise<void>,
  }
}

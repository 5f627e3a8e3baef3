import { createHookTable, type HookFailure } from "@agent-perks/core/dispatcher"
import { isObject } from "@agent-perks/system"
import { describe, inTime, isThenable, settled } from "./results.ts"
import type { Scope } from "./scope.ts"
import type { HookContext, Hooks, Transformed } from "./types.ts"

export type TransformName = keyof Hooks

export const TRANSFORM_POLICY = { transformIncoming: "report", transformOutgoing: "report" } as const

export interface Running {
  name: string
  scope: Scope
  hooks: Hooks
}

/** Applies a result, or throws without applying any of it. */
function accept(result: unknown, message: Transformed): void {
  if (typeof result === "string") {
    message.text = result
    return
  }
  const { text, metadata } = isObject(result) ? result : { text: undefined, metadata: undefined }
  if (typeof text !== "string" || !isObject(metadata ?? {}))
    throw new TypeError(`it returned ${describe(result)} instead of a string or { text, metadata }`)
  if (metadata) Object.assign(message.metadata, { ...metadata })
  message.text = text
}

/** Chains the plugins' transforms. One that fails is skipped, and the next gets the text as it was. */
export function createTransforms(
  plugins: readonly Running[],
  timeoutMs: number,
  onError: (failure: HookFailure<string>) => void,
): (name: TransformName, text: string, context: HookContext) => Promise<Transformed> {
  function step({ scope, hooks }: Running, name: TransformName): unknown {
    const transform = hooks[name]
    if (!transform) return undefined
    return function transformStep(context: HookContext, message: Transformed): Promise<void> | void {
      const result = settled(scope.run(() => transform.call(hooks, message.text, context)))
      if (!isThenable(result)) return accept(result, message)
      return inTime(result, timeoutMs).then((value) => accept(value, message))
    }
  }

  const steps = plugins.map((plugin) => ({
    name: plugin.name,
    hooks: {
      transformIncoming: step(plugin, "transformIncoming"),
      transformOutgoing: step(plugin, "transformOutgoing"),
    },
  }))
  const table = createHookTable(TRANSFORM_POLICY, steps, onError)
  return (name, text, context) => table.run(name, { ...context }, { text, metadata: {} }) as Promise<Transformed>
}

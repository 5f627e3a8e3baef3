// OpenCode installs each package apart, and each bundles this code, so one process can hold many copies of it. They meet
// under this one key. Its number changes whenever an older copy could misread what a newer one keeps there.
export const REGISTRY_VERSION = 3
const KEY = Symbol.for(`agent-perks.registry.${REGISTRY_VERSION}`)

/** The scope of state that belongs to no project. */
export const WHOLE_PROCESS = ""

/** The value called `name` that all copies of this code share for a project directory. The first caller creates it. */
export function sharedState<Value>(directory: string, name: string, create: () => Value): Value {
  const global = globalThis as { [KEY]?: Map<string, Record<string, unknown>> }
  global[KEY] ??= new Map()
  const scope = global[KEY].get(directory) ?? {}
  global[KEY].set(directory, scope)
  scope[name] ??= create()
  return scope[name] as Value
}

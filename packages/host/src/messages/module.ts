import { createRequire } from "node:module"
import { pathToFileURL } from "node:url"
import { suggest } from "@agent-perks/config"
import { isObject } from "@agent-perks/system"
import { describe } from "./results.ts"
import { TRANSFORM_POLICY } from "./transforms.ts"
import type { MessagePlugin } from "./types.ts"

const TRANSFORMS = Object.keys(TRANSFORM_POLICY)

/** `require` comes first, because Bun evaluates an `import()` outside the scope that owns the plugin's timers. */
async function evaluate(file: string): Promise<unknown> {
  try {
    return createRequire(file)(file)
  } catch (error) {
    if (!/^require\(\) (async module|cannot be used on an ESM graph|of ES Module)/.test(describe(error))) throw error
    return import(pathToFileURL(file).href)
  }
}

/** Loads a plugin's file and checks its exports. `warn` is called for those that are valid but will never run. */
export async function readPlugin(file: string, warn: (message: string) => void): Promise<MessagePlugin> {
  const module = Object(await evaluate(file))
  const plugin = module.activate || module.hooks || !isObject(module.default) ? module : module.default
  const { activate, hooks } = plugin as Record<string, unknown>
  if (activate && typeof activate !== "function") throw new Error('its "activate" is not a function')
  if (hooks && !isObject(hooks)) throw new Error('its "hooks" is not an object')
  if (!activate && !hooks) warn('exports neither "activate" nor "hooks", so it does nothing')
  for (const [name, hook] of Object.entries(hooks ?? {})) {
    const likely = suggest(name, TRANSFORMS)
    if (likely && likely !== name) warn(`has a hook "${name}" that never runs; did you mean "${likely}"?`)
    if (likely === name && hook && typeof hook !== "function") throw new Error(`its "${name}" is not a function`)
  }
  return plugin
}

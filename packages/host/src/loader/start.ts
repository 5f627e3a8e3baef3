import { suggest } from "@agent-perks/config"
import type { Hooks, Plugin, PluginInput, PluginOptions } from "@agent-perks/core"
import { HOOK_NAMES } from "@agent-perks/core/dispatcher"
import { isObject, messageOf, withDeadline } from "@agent-perks/system"

const DECLARATIONS = ["tool", "auth", "provider"]

/** OpenCode describes every tool to the model as JSON Schema, which has no form for a date, say. */
async function checkArguments(name: string, args: object | undefined): Promise<void> {
  for (const [argument, schema] of Object.entries(args ?? {})) {
    if (!schema?._zod) continue
    const { tool } = await import("@agent-perks/core")
    try {
      tool.schema.toJSONSchema(schema, { io: "input" })
    } catch (error) {
      throw new Error(`argument "${argument}" of its tool "${name}": ${messageOf(error)}`)
    }
  }
}

/** One malformed hook or tool would fail every request of the host, so it is refused here. */
async function checkHooks(hooks: unknown): Promise<Hooks> {
  if (hooks === undefined || hooks === null)
    throw new Error("it returned nothing. Return its hooks, or {} if it has none")
  if (!isObject(hooks))
    throw new Error(
      `it returned ${Array.isArray(hooks) ? "a list" : `a ${typeof hooks}`} instead of an object of hooks`,
    )
  const broken = HOOK_NAMES.find((name) => hooks[name] && typeof hooks[name] !== "function")
  if (broken) throw new Error(`its "${broken}" hook is not a function`)
  for (const [name, tool] of Object.entries(hooks.tool ?? {})) {
    if (typeof tool?.execute !== "function" || typeof tool.description !== "string") {
      throw new Error(`its tool "${name}" needs a description and an execute function`)
    }
    await checkArguments(name, tool.args)
  }
  const { auth } = hooks as Hooks
  if (auth && (typeof auth.provider !== "string" || !Array.isArray(auth.methods)))
    throw new Error('its "auth" hook needs a provider and a list of methods')
  return hooks
}

/** A misspelt hook never runs, which for a guard goes unnoticed until it matters. */
export function misspeltHooks(hooks: Hooks): string[] {
  const known: string[] = [...HOOK_NAMES, ...DECLARATIONS]
  return Object.keys(hooks).flatMap((name) => {
    const likely = known.includes(name)
      ? undefined
      : (suggest(name, known) ?? known.find((hook) => hook === `experimental.${name}`))
    return likely ? `has a hook "${name}" that never runs; did you mean "${likely}"?` : []
  })
}

export async function startPlugin(
  plugin: Plugin,
  input: PluginInput,
  options: PluginOptions | undefined,
  timeoutMs: number,
  isOurs: boolean,
): Promise<Hooks> {
  const starting = (async () => plugin(input, options))()
  try {
    const late = `it was still starting after ${timeoutMs / 1000} s. While starting, a plugin must not await the client, except client.app.log`
    const hooks = await withDeadline(starting, timeoutMs, late)
    // Our own hooks are checked by their types and tests, and checking their tools again would slow every start.
    return isOurs ? hooks : await checkHooks(hooks)
  } catch (error) {
    // A plugin that was refused, or that finishes late, may still hold timers or ports.
    starting.then((hooks) => hooks.dispose?.()).catch(() => {})
    throw error
  }
}

import type { Config, HookInput } from "@agent-perks/core"
import type { Part } from "@opencode-ai/sdk"
import { tagCommand } from "../commands.ts"
import type { HostAccess } from "./api.ts"

/** A permission that guards nothing. Finding it in the agents' rules shows that they were built after the `config` hooks. */
const LOAD_MARK = "perks-loaded"

export function markConfig(config: Config): void {
  const rules: unknown = config.permission
  config.permission = {
    ...(typeof rules === "string" ? { "*": rules } : (rules as object)),
    [LOAD_MARK]: "ask",
  } as object
}

/**
 * Whether OpenCode's commands and agents have what the plugins added to the config. OpenCode 1.19.5 answers requests even
 * while it disposes of a directory. It builds those lists for such a request without the plugins, and then wrongly keeps
 * them for the next load.
 */
export async function reloadIsComplete({ api, request }: HostAccess): Promise<boolean> {
  const [config, commands, agents] = await Promise.all([request("get", "/config"), api.commands(), api.agents()])
  const wanted = Object.keys((config as Config).command ?? {})
  const marked = (rules: unknown): boolean => JSON.stringify(rules ?? {}).includes(LOAD_MARK)
  return (
    wanted.every((name) => commands.some((command) => command.name === name)) &&
    commands.every(({ name, isOurs }) => !isOurs || wanted.includes(name)) &&
    marked((config as Config).permission) === marked(agents)
  )
}

/**
 * Tags a command that caused a reload. OpenCode finishes it with the hooks from before the reload, whose builtins have
 * stopped and no longer tag it.
 */
export async function retagCommand(
  host: HostAccess,
  call: HookInput<"command.execute.before">,
  parts: Part[],
): Promise<void> {
  const found = (await host.api.commands()).find(({ name }) => name === call.command)
  if (found?.isOurs) tagCommand(parts, call.command, call.arguments)
  if (found) return
  const reason = `/${call.command} was not run: its perk has been switched off.`
  host.notifyUser("warn", reason)
  throw new Error(reason)
}

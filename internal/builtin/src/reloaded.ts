import type { Client, HookInput } from "@agent-perks/core"
import type { Part } from "@opencode-ai/sdk"
import { INERT_TEMPLATE, tagCommand } from "./command.ts"
import { CONSENT_PREFIX, callHost } from "./permission.ts"
import { tellUser } from "./tell.ts"

type Commands = { name: string; template: unknown }[]

/**
 * Whether OpenCode's commands and agents have what the plugins added to the config. It goes on answering while it
 * disposes of a directory, and keeps what it works out for such a request, without the plugins, for the next load.
 */
export async function isWhole(client: Client): Promise<boolean> {
  const [config, commands, agents] = (await Promise.all(
    ["/config", "/command", "/agent"].map((route) => callHost(client, "get", route)),
  )) as [{ command?: object; permission?: unknown }, Commands, unknown]
  const wanted = Object.keys(config.command ?? {})
  const asks = (rules: unknown): boolean => JSON.stringify(rules ?? {}).includes(`"${CONSENT_PREFIX}*"`)
  return (
    wanted.every((name) => commands.some((command) => command.name === name)) &&
    commands.every(({ name, template }) => template !== INERT_TEMPLATE || wanted.includes(name)) &&
    (!asks(config.permission) || asks(agents))
  )
}

/** OpenCode goes on with the hooks of the load that a command arrived in, and a stopped builtin's no longer tag it. */
export async function carryOver(
  client: Client,
  call: HookInput<"command.execute.before">,
  parts: Part[],
): Promise<void> {
  const found = ((await callHost(client, "get", "/command")) as Commands).find(({ name }) => name === call.command)
  if (found?.template === INERT_TEMPLATE) tagCommand(parts, call.command, call.arguments)
  if (found) return
  const reason = `/${call.command} was not run: it has gone with a change of perks.`
  tellUser(client, "warn", reason)
  throw new Error(reason)
}

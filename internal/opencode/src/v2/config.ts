// OpenCode 2 has no `config` hook. Ours get an empty config, and what they add to it is registered here.

import type { Config } from "@agent-perks/core"
import type { Part } from "@opencode-ai/sdk"
import { INERT_TEMPLATE } from "../commands.ts"
import { answerTo, select } from "./api.ts"
import type { Bridge } from "./bridge.ts"
import type { HostAgent, HostCommand } from "./host.ts"
import { hostRules } from "./names.ts"
import { packParts } from "./parts.ts"
import { rulesInConfig } from "./permissions.ts"

type Entry<Key extends "command" | "agent" | "mcp"> = NonNullable<NonNullable<Config[Key]>[string]>

export const emptyConfig = (): Config => ({ agent: {}, command: {}, mcp: {}, provider: {} })

function fillTemplate(template: string, args: string): string {
  if (template === INERT_TEMPLATE) return ""
  const words = args.split(/\s+/)
  const filled = template.replace(/\$(ARGUMENTS|\d+)/g, (_, name) =>
    name === "ARGUMENTS" ? args : (words[name - 1] ?? ""),
  )
  return /\$(ARGUMENTS|\d)/.test(template) ? filled : `${template}\n\n${args}`.trim()
}

function hostCommand(bridge: Bridge, name: string, { description, template, agent }: Entry<"command">): HostCommand {
  return {
    name,
    description,
    async execute({ sessionID, prompt: { text: args, files } }) {
      const given = { parts: [{ type: "text", text: fillTemplate(template, args) } as Part] }
      const { parts } = await bridge.trigger(
        "command.execute.before",
        { command: name, sessionID, arguments: args },
        given,
      )
      await select(bridge, sessionID, { agent })
      const send = (): Promise<unknown> =>
        bridge.ctx.session.prompt({ sessionID, ...packParts(parts), ...(files && { files }) })
      const answer = await answerTo(bridge, sessionID, send)
      if (answer?.failed) throw new Error(answer.text)
    },
  }
}

function applyAgent(
  agent: HostAgent,
  { description, prompt, mode, model, hidden, permission, tools = {} }: Entry<"agent">,
): void {
  const [providerID = "", ...name] = model?.split("/") ?? []
  const given = { description, system: prompt, mode, hidden, model: model && { providerID, id: name.join("/") } }
  Object.assign(agent, Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)))
  const switchedOff = Object.fromEntries(Object.entries(tools).flatMap(([tool, on]) => (on ? [] : [[tool, "deny"]])))
  agent.permissions.push(...hostRules([...rulesInConfig(permission), ...rulesInConfig(switchedOff)]))
}

/** Offers OpenCode the commands, agents and MCP servers in `config()`, now and at each reload of those lists. */
export async function bridgeConfig(
  bridge: Bridge,
  config: () => Config,
  report: (error: unknown) => void,
): Promise<void> {
  const { ctx, shared } = bridge
  /** A throw in a transform would switch off the whole plugin, guards included. */
  function forEach<Item>(
    entries: Record<string, Item | undefined> = {},
    apply: (name: string, item: Item) => void,
  ): void {
    for (const [name, item] of Object.entries(entries ?? {})) {
      try {
        if (item) apply(name, item)
      } catch (error) {
        report(error)
      }
    }
  }
  await ctx.command.transform((editor) =>
    forEach(config().command, (name, command) => {
      if (command.template === INERT_TEMPLATE) shared.commands.add(name)
      editor.add(hostCommand(bridge, name, command))
    }),
  )
  await ctx.agent.transform((editor) =>
    forEach(config().agent, (name, given) => {
      if (!given.disable) editor.update(name, (agent) => applyAgent(agent, given))
    }),
  )
  await ctx.mcp.transform((editor) =>
    forEach(config().mcp, (name, { enabled, timeout: _timeout, ...server }) => {
      if (enabled !== false) editor.set(name, server)
    }),
  )
}

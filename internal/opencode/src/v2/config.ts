// OpenCode 2 has no `config` hook. Ours get the user's config, and what they change in it is registered here.

import { setTimeout as sleep } from "node:timers/promises"
import type { Config, Hooks } from "@agent-perks/core"
import { dig } from "@agent-perks/system"
import { AGENTS } from "../agents.ts"
import { INERT_TEMPLATE } from "../commands.ts"
import { hostCommand, modelNamed } from "../compat/config-commands.ts"
import { applyProvider, overlay, refuseSwitchedOff } from "../compat/config-providers.ts"
import { changesSince, snapshot, userConfig } from "../compat/user-config.ts"
import type { Bridge } from "./bridge.ts"
import type { AgentEditor, HostSkill } from "./editors.ts"
import type { HostAgent } from "./host.ts"
import { hostRules } from "./names.ts"
import { rulesOf } from "./permissions.ts"
import { isOurCommand } from "./shared.ts"

type Agent = NonNullable<NonNullable<Config["agent"]>[string]>

const OWN_GOAL = /^keep working until an objective is met/
const MCP_START_MS = 30_000
const MCP_TOOLS_MS = 3000

/** The settings whose changes take effect. */
export const APPLIED_SETTINGS: readonly string[] = [
  ...["agent", "default_agent", "command", "mcp", "skills", "permission", "tools"],
  ...["small_model", "experimental.primary_tools"],
  ...["provider", "enabled_providers", "disabled_providers"],
]

export interface Settings {
  /** The config as hooks have left it. */
  whole: Config
  changes: Config
  skills: HostSkill[]
}

export const NO_SETTINGS: Settings = { whole: {}, changes: {}, skills: [] }

export async function runConfigHooks(bridge: Bridge, report: (error: unknown) => void): Promise<Settings> {
  if (!bridge.has("config")) return NO_SETTINGS
  const whole = userConfig(bridge.directory)
  const before = snapshot(whole)
  await bridge.trigger("config", whole, undefined)
  const changes = changesSince(before, whole)
  if (!("skills" in changes)) return { whole, changes, skills: [] }
  const { findSkills } = await import("../compat/config-skills.ts")
  return { whole, changes, skills: await findSkills(changes, bridge.directory, report) }
}

function applyAgent(agent: HostAgent, given: Agent): void {
  const { description, prompt, mode, hidden, color, variant, steps = given.maxSteps } = given
  const { providerID, modelID } = modelNamed(given.model) ?? {}
  if (providerID && modelID) agent.model = { providerID, id: modelID, ...(typeof variant === "string" && { variant }) }
  overlay(agent, { description, system: prompt, mode, hidden, color, steps })
  agent.permissions.push(...hostRules(rulesOf(given)))
}

/** OpenCode 2.2.5 does not send an agent's sampling settings. These hooks do, and must run before any plugin's. */
export function samplingHooks(settings: () => Settings): Hooks {
  return {
    async "chat.params"({ agent, model }, params) {
      const { temperature, top_p: topP, options } = settings().changes.agent?.[agent] ?? {}
      const takesTemperature = dig(model, ["capabilities", "temperature"]) !== false
      overlay(params, { temperature: takesTemperature ? temperature : undefined, topP, options })
    },
  }
}

/** OpenCode 1 waits for MCP servers before a request. OpenCode 2 would send the first one without their tools. */
async function waitForServers({ ctx }: Bridge, servers: Config["mcp"] = {}): Promise<void> {
  if (Object.keys(servers).length === 0) return
  const withStatus = async (wanted: string): Promise<string[]> =>
    (await ctx.mcp.list()).data.flatMap(({ name, status }) => (name in servers && status.status === wanted ? name : []))
  async function lacksTools(): Promise<boolean> {
    const tools = await ctx.tool.list()
    return (await withStatus("connected")).some((name) => !tools.some(({ id }) => id.startsWith(`${name}_`)))
  }
  async function waitWhile(holds: () => Promise<boolean>, limitMs: number): Promise<void> {
    const deadline = performance.now() + limitMs
    while (performance.now() < deadline && (await holds())) await sleep(50)
  }
  await waitWhile(async () => (await withStatus("pending")).length > 0, MCP_START_MS)
  // A server's tools are listed a moment after it has connected, if it has any.
  await waitWhile(lacksTools, MCP_TOOLS_MS)
}

/** Offers OpenCode the changes in `settings()`, now and at each reload of its lists. */
export async function bridgeConfig(
  bridge: Bridge,
  settings: () => Settings,
  report: (error: unknown) => void,
): Promise<void> {
  const { ctx, shared } = bridge
  /** A throw in a transform would switch off the whole plugin, guards included. */
  function forEach<Item>(
    entries: Record<string, Item | undefined> | undefined,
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

  function applyAgents(editor: AgentEditor): void {
    const { changes } = settings()
    // A tool that is denied outright is not offered, unless the agent's own rules, which come later, allow it.
    const denied = hostRules(rulesOf(changes).filter(({ action, pattern }) => action === "deny" && pattern === "*"))
    for (const { id } of editor.list()) editor.update(id, (agent) => void agent.permissions.push(...denied))
    forEach(changes.agent, (name, given) => {
      if (given.disable) return editor.remove(name)
      const isNew = !editor.get(name)
      editor.update(name, (agent) => {
        if (isNew) Object.assign(agent, { mode: "all", permissions: [...agent.permissions, ...denied] })
        applyAgent(agent, given)
      })
    })
    const primaryOnly = changes.experimental?.primary_tools ?? []
    const withheld = hostRules(rulesOf({ tools: Object.fromEntries(primaryOnly.map((tool) => [tool, false])) }))
    for (const { id, mode } of editor.list())
      if (mode === "subagent") editor.update(id, (agent) => void agent.permissions.push(...withheld))
    if (changes.small_model) editor.update(AGENTS.title, (agent) => applyAgent(agent, { model: changes.small_model }))
    const { default_agent: first } = changes as { default_agent?: string }
    if (first && editor.get(first)) editor.default(first)
  }

  await ctx.agent.transform((editor) => {
    try {
      applyAgents(editor)
    } catch (error) {
      report(error)
    }
  })
  // An earlier plugin's command keeps its name. OpenCode's own /goal does not: the perk is switched on to replace it.
  const taken = (await ctx.command.list()).data
    .filter((found) => !isOurCommand(shared, found) && !OWN_GOAL.test(found.description ?? ""))
    .map(({ name }) => name)
  await ctx.command.transform((editor) =>
    forEach(settings().changes.command, (name, command) => {
      if (command.template === INERT_TEMPLATE) {
        if (taken.includes(name)) return
        shared.commands.set(name, command.description)
      }
      editor.add(hostCommand(bridge, name, command))
    }),
  )
  await ctx.mcp.transform((editor) =>
    forEach(settings().changes.mcp, (name, { enabled, timeout: _timeout, ...server }) => {
      // The plugin's prompts name these tools, so the model must be able to call them without writing code.
      if (enabled !== false) editor.set(name, { ...server, codemode: false })
      else editor.remove(name)
    }),
  )
  await ctx.provider.transform((editor) =>
    forEach(settings().changes.provider, (id, provider) => applyProvider(editor, id, provider)),
  )
  await ctx.skill.transform((editor) =>
    forEach(Object.fromEntries(settings().skills.map((skill) => [skill.id, skill])), (_, skill) => editor.add(skill)),
  )
  let serversReady: Promise<void> | undefined
  await ctx.session.hook("prompt", () => {
    serversReady ??= waitForServers(bridge, settings().changes.mcp).catch(report)
    return serversReady
  })
  await ctx.session.hook("model.request", ({ model }) => refuseSwitchedOff(settings().changes, model.providerID))
}

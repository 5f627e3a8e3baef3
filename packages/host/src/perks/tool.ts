import { callHost, commandHooks, createConsent, mergeHooks, protectSettings } from "@agent-perks/builtin"
import { PERKS } from "@agent-perks/config"
import type { Hooks, PluginInput } from "@agent-perks/core"

export const ACTIONS = ["list", "recommend", "enable", "disable"] as const
export const PICKER_COMMAND = "perks.pick"

const DESCRIPTION =
  "Shows and switches perks, the optional capabilities of this agent. list: each one, on (●) or off (○). recommend: those worth switching on here, and why. enable, disable: switch the perks in names; the user is asked to confirm, and the change applies from their next message. Use this rather than editing config files."

// Written out, because these hooks are in every hub, and importing zod would double its start-up time.
const PARAMETERS = {
  type: "object",
  properties: {
    action: { type: "string", enum: ACTIONS },
    names: { type: "array", items: { type: "string", enum: PERKS }, description: "For enable and disable" },
  },
  required: ["action"],
  additionalProperties: false,
}

/** Puts `/plugins`, `plugin_recommend` and the protection of the settings files around the hub's other hooks. */
export function withPerkManagement(input: PluginInput, hooks: Hooks): Hooks {
  const place = { directory: input.directory, worktree: input.worktree, env: process.env }
  const consent = createConsent(input)
  const command = commandHooks(input, {
    plugins: {
      description: "list perks, or: enable|disable <name>…, recommend",
      async run({ args }) {
        const answer = await (await import("./actions.ts")).runCommand(place, args)
        // A TUI that has no picker ignores this.
        const opening = { type: "tui.command.execute", properties: { command: PICKER_COMMAND } }
        if (!args) await callHost(input.client, "post", "/tui/publish", opening)
        return answer
      },
    },
  })
  const tool: Hooks = {
    tool: {
      plugin_recommend: {
        description: DESCRIPTION,
        args: {},
        execute: async (args, call) => (await import("./actions.ts")).runTool(place, consent, args, call),
      },
    },
    async "tool.definition"({ toolID }, output) {
      if (toolID === "plugin_recommend" && !hooks.tool?.plugin_recommend)
        output.jsonSchema = structuredClone(PARAMETERS)
    },
  }
  // These come last, to see the permissions and the arguments as the plugins leave them.
  return mergeHooks(command, tool, hooks, consent.hooks, {
    "tool.execute.before": async (call, { args }) => protectSettings(place, call.tool, args),
  })
}

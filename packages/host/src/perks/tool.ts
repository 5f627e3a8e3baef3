import type { HostContext } from "@agent-perks/builtin"
import { PERKS_TOOL } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import type { Host } from "../host.ts"
import { ACTIONS } from "./action-names.ts"

const DESCRIPTION = "Switches perks, your optional capabilities (scheduler, email…). Use it, not config files."

// This schema is written out, because importing zod for it would double the hub's start-up time.
const PARAMETERS = {
  type: "object",
  properties: {
    action: { type: "string", enum: ACTIONS },
    names: { type: "array", items: { type: "string" } },
  },
  required: ["action"],
}

/** `/plugins` for the user, and the hub's tool for the agent. A plugin's own tool of that name replaces ours. */
export function perkManagement(context: HostContext, { config, tools }: Host): Hooks {
  const { opencode } = context
  const command = opencode.commandHooks({
    plugins: {
      description: "list perks, or: enable|disable <name>…, recommend",
      async run({ args, sessionID }) {
        const answer = await (await import("./actions.ts")).runCommand(config, args)
        if (!args) await opencode.openPicker(sessionID)
        return answer
      },
    },
  })
  // An unattended run can switch nothing.
  if (tools[PERKS_TOOL] || context.run.unattended) return command
  return {
    ...command,
    tool: {
      [PERKS_TOOL]: {
        description: DESCRIPTION,
        args: {},
        execute: async (args, call) => (await import("./actions.ts")).runTool(context, config, args, call),
      },
    },
    async "tool.definition"({ toolID }, output) {
      if (toolID === PERKS_TOOL) output.jsonSchema = structuredClone(PARAMETERS)
    },
  }
}

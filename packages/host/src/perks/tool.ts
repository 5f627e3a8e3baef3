import type { HostContext } from "@agent-perks/builtin"
import { PERKS, PERKS_TOOL } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import type { Host } from "../host.ts"
import { ACTIONS } from "./action-names.ts"

const DESCRIPTION =
  "Shows and switches perks, the optional capabilities of this agent. list: each one, on (●) or off (○). recommend: those worth switching on here, and why. enable, disable: switch the perks in names; the user is asked to confirm, and the change applies from their next message. Use this rather than editing config files."

// This schema is written out, because importing zod for it would double the hub's start-up time.
const PARAMETERS = {
  type: "object",
  properties: {
    action: { type: "string", enum: ACTIONS },
    names: { type: "array", items: { type: "string", enum: PERKS }, description: "For enable and disable" },
  },
  required: ["action"],
  additionalProperties: false,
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
  if (tools[PERKS_TOOL]) return command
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

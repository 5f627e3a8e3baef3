import { askConsent, type HostContext } from "@agent-perks/builtin"
import { BUILTINS, loadConfig, type Place } from "@agent-perks/config"
import { type ToolContext, type ToolResult, tool } from "@agent-perks/core"
import { ACTIONS } from "./action-names.ts"
import { describeRecommendations, recommendPerks } from "./recommend.ts"
import { describePerks, listPerks } from "./state.ts"
import { describeSwitched, parsePerks, perksFile, switchPerks } from "./switch.ts"

type Action = (typeof ACTIONS)[number]

const USAGE = "Switch with: /plugins enable|disable <name>…   For advice: /plugins recommend"

async function act(place: Place, action: Action, names: readonly string[]): Promise<string> {
  if (action === "list") return describePerks(listPerks(await loadConfig(place)))
  if (action === "recommend") return describeRecommendations(await recommendPerks(await loadConfig(place)))
  return describeSwitched(await switchPerks(place, names, action === "enable"))
}

/** `/plugins`. The person has typed it, so it asks for no consent. */
export async function runCommand(place: Place, text: string): Promise<string> {
  const [word, ...names] = text.split(/[\s,]+/).filter(Boolean)
  const action = word ? ACTIONS.find((known) => known === word.toLowerCase()) : "list"
  if (!action) throw new Error(`"${word}" is not an action. ${USAGE}`)
  const answer = await act(place, action, names)
  return action === "list" ? `${answer}\n\n${USAGE}` : answer
}

/** `plugin_recommend`. */
export function runTool(context: HostContext, place: Place, args: object, call: ToolContext): Promise<ToolResult> {
  const { schema } = tool
  return tool({
    description: "",
    args: { action: schema.enum(ACTIONS), names: schema.array(schema.string()).default([]) },
    async execute({ action, names }) {
      if (action === "enable" || action === "disable") {
        const perks = parsePerks(names)
        const what = BUILTINS.filter(({ perk }) => perks.includes(perk)).map(
          ({ perk, description }) => `${perk} (${description})`,
        )
        const file = perksFile(place)
        const change = `switch ${action === "enable" ? "on" : "OFF"} ${what.join(", ")}, in ${file}`
        await askConsent(context, call, change, [], `perks ${action} ${perks.join(" ")}`)
      }
      return act(place, action, names)
    },
  }).execute(args as never, call)
}

import type { Declaration } from "@agent-perks/config"

export const MANAGE_TOOL = "plugin_manage"

export const declaration: Declaration = {
  perk: "plugins",
  module: "@agent-perks/agent-manifests",
  description: "Lets the agent write its own tools and hooks, as plugin.json files",
  tokens: { attended: 190, unattended: 0 },
  loadOrder: 90,
  guard: { whenOff: "The plugins perk is now off: manifests no longer block anything." },
  tools: { [MANAGE_TOOL]: { storesText: "Leave it out, or write {env:NAME} and ask the user to set that variable." } },
  cli: { name: "manifest", summary: "list, validate and test plugin.json manifests" },
}

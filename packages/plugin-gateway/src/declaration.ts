import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "gateway",
  module: "@agent-perks/plugin-gateway",
  description: "Turns signed webhooks into agent runs",
  loadOrder: 70,
  hasBacklog: true,
  hasPanel: true,
  cli: { name: "gateway", summary: "receive webhooks, and inspect their deliveries" },
}

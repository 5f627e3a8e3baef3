import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "gateway",
  module: "@agent-perks/plugin-gateway",
  description: "Turns signed webhooks into agent runs",
  loadOrder: 70,
  markers: [String.raw`[*_\x60]*\[silent(?:[: ] ?([^\]]*))?\][*_\x60]*`],
  hasStatus: true,
  hasPanel: true,
  cli: { name: "gateway", summary: "receive webhooks, and inspect their deliveries" },
}

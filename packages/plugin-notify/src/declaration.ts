import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "notifications",
  module: "@agent-perks/plugin-notify",
  description: "Alerts you when work ends or needs you",
  loadOrder: 40,
  role: "alerts",
}

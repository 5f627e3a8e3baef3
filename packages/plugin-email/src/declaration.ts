import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "email",
  module: "@agent-perks/plugin-email",
  description: "Gives the agent a send_email tool",
  tokens: { attended: 160, unattended: 160 },
  loadOrder: 80,
  tools: { send_email: { sendsText: true } },
  cli: { name: "email", summary: "preview an email, or drain the queue to SMTP" },
}

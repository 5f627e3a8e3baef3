import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "vibeguard",
  module: "@agent-perks/plugin-vibeguard",
  description: "Keeps secrets and personal data from the model",
  tokens: { attended: 70, unattended: 70 },
  loadOrder: 10,
  guard: {
    whenOff: "VibeGuard is now off: secrets, those earlier in a conversation too, reach the model as they are.",
    inEveryRun: true,
  },
  role: "redactor",
  // Other plugins see real values: VibeGuard restores them before their hooks run, and redacts after them.
  outermost: ["tool.execute.before", "experimental.text.complete"],
  cli: { name: "vibeguard", summary: "show what VibeGuard would hide" },
  protects: ["vibeguard.config.json", "$OPENCODE_VIBEGUARD_CONFIG"],
}

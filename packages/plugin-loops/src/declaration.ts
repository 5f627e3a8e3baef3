import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "loops",
  module: "@agent-perks/plugin-loops",
  description: "Takes the agent through named steps with /loop",
  tokens: { attended: 150, unattended: 150 },
  loadOrder: 30,
  commands: {
    loop: {
      tools: ["loop_next", "loop_done"],
      limits: ["max_minutes", "max_cost", "max_nudges"],
      hasDefinitions: true,
      alwaysChecks: true,
      minutes: 60,
    },
  },
  markers: [String.raw`[*_\x60]*\[review: ?\w+(?:[: ] ?([^\]]*))?\][*_\x60]*`],
  tools: { loop_start: {}, loop_next: {}, loop_done: {} },
}

import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "goal",
  module: "@agent-perks/plugin-goal",
  description: "Works towards a /goal until it is proven done or a limit is reached",
  notice: "On OpenCode 2, the goal perk replaces the built-in /goal, which has no check and no cost limit",
  keeps: [".tfcode/goal-plugin"],
  loadOrder: 20,
  commands: {
    goal: {
      doneMarker: String.raw`\[goal: ?complete\]`,
      limits: [
        "max_turns",
        "max_minutes",
        "max_tokens",
        "max_cost",
        "cooldown_ms",
        "no_progress_threshold",
        "no_progress_turns",
        "quota_wait_minutes",
      ],
      minutes: 15,
    },
  },
  markers: [String.raw`[*_\x60]*\[goal: ?\w+(?:[: ] ?([^\]]*))?\][*_\x60]*`],
}

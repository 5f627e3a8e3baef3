import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "goal",
  module: "@agent-perks/plugin-goal",
  description: "Works towards a /goal until it is proven done or a limit is reached",
  loadOrder: 20,
  commands: { goal: { doneMarker: String.raw`\[goal: ?complete\]` } },
}

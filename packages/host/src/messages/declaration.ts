import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "tinyagi",
  module: "agent-perks/tinyagi",
  description: "Passes messages and replies through the plugins in ~/.tinyagi",
  loadOrder: 50,
  // All of its hooks run after the other plugins', which must read the user's and the model's own words.
  outermost: [],
  protects: ["~/.tinyagi/plugins", "$TINYAGI_HOME/plugins"],
}

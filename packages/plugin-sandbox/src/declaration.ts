import type { Declaration } from "@agent-perks/config"

export const declaration: Declaration = {
  perk: "sandbox",
  module: "@agent-perks/plugin-sandbox",
  description: "Confines the agent's commands and file tools to the project",
  loadOrder: 15,
  guard: {
    whenOff: "The sandbox is now off: the agent's commands can read, change and reach all that you can.",
    inEveryRun: true,
  },
  role: "sandbox",
  // It judges a call's arguments as the other plugins leave them, and has the last word on which shell is used.
  outermost: [],
}

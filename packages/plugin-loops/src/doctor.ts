import type { Checks } from "@agent-perks/config"
import { settingsSchema } from "./settings.ts"

export const checks: Checks = async (config, options) => {
  const names = Object.keys(config.section("loops", settingsSchema, options).definitions)
  return names.length > 0
    ? [{ level: "ok", message: `Loops defined: ${names.join(", ")}` }]
    : [
        {
          level: "warning",
          message: "Loops is on, but no loop is defined",
          fix: "Add one under loops.definitions in tfcode.json.",
        },
      ]
}

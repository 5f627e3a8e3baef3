import type { Checks } from "@agent-perks/config"
import { settingsSchema } from "./settings.ts"

export const checks: Checks = async (config, options) => {
  const { max_turns, max_minutes, max_cost } = config.section("goal", settingsSchema, options)
  const cost = max_cost ? ` or $${max_cost}` : ""
  return [
    { level: "ok", message: `Goal is on. A goal stops after ${max_turns} continuations or ${max_minutes} min${cost}` },
  ]
}

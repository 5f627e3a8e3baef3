import type { Checks } from "@agent-perks/config"
import { withReadyLoops } from "./ready.ts"
import { settingsSchema } from "./settings.ts"

export const checks: Checks = async (config, options) => {
  const names = Object.keys(withReadyLoops(config.section("loops", settingsSchema, options)).definitions)
  return [{ level: "ok", message: `Loops defined: ${names.join(", ")}` }]
}

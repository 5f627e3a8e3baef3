import { join } from "node:path"
import { commandHooks, defineBuiltin, mergeHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { createDriver } from "@agent-perks/driver"
import { folders } from "@agent-perks/system"
import { loopCommand } from "./command.ts"
import { judge } from "./judge.ts"
import { keep, loopBlock, reminder } from "./prompts.ts"
import { settingsSchema } from "./settings.ts"
import { stateSchema } from "./state.ts"
import { loopTools } from "./tools.ts"

export const Loops: Plugin = defineBuiltin({
  perk: "loops",
  async start(context) {
    const { client, directory, config, options } = context
    const settings = config.section("loops", settingsSchema, options)
    const file = join(folders().state, "loops", "state.json")
    const driver = createDriver(context, { kind: "loop", file, stateSchema, system: loopBlock, keep, reminder, judge })
    const loops = { client, directory, settings, driver }
    return mergeHooks(commandHooks(context, { loop: loopCommand(loops) }), driver.hooks, loopTools(loops))
  },
})

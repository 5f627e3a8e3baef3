import { join } from "node:path"
import { commandHooks, defineBuiltin, mergeHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { createDriver } from "@agent-perks/driver"
import { folders } from "@agent-perks/system"
import { goalCommand } from "./command.ts"
import { createJudge } from "./judge.ts"
import { KEEP, objectiveBlock, reminder } from "./prompts.ts"
import { settingsSchema } from "./settings.ts"
import { stateSchema } from "./state.ts"

export const Goal: Plugin = defineBuiltin({
  perk: "goal",
  async start(context) {
    const { client, config, options, worktree, directory } = context
    const defaults = config.section("goal", settingsSchema, options)
    const driver = createDriver(context, {
      kind: "goal",
      file: join(folders().home, ".tfcode", "goal-plugin", "state.json"),
      stateSchema,
      system: objectiveBlock,
      keep: () => KEEP,
      reminder,
      judge: createJudge(client, worktree === "/" ? directory : worktree),
    })
    return mergeHooks(commandHooks(context, { goal: goalCommand(driver, defaults) }), driver.hooks)
  },
})

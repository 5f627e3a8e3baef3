import { join } from "node:path"
import { defineBuiltin, mergeHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { createDriver } from "@agent-perks/driver"
import { folders } from "@agent-perks/system"
import { goalCommand } from "./command.ts"
import { createDecider } from "./decide.ts"
import { declaration } from "./declaration.ts"
import { KEEP, objectiveBlock, reminder } from "./prompts.ts"
import { settingsSchema } from "./settings.ts"
import { stateSchema } from "./state.ts"

export const Goal: Plugin = defineBuiltin(declaration, async (context) => {
  const { opencode, config, options } = context
  const defaults = config.section("goal", settingsSchema, options)
  const driver = createDriver(context, {
    kind: "goal",
    file: join(folders(config.env).home, ".tfcode", "goal-plugin", "state.json"),
    stateSchema,
    system: objectiveBlock,
    keep: () => KEEP,
    reminder,
    decide: createDecider(context),
  })
  const tokensChosen = options?.max_tokens !== undefined || config.origin(["goal", "max_tokens"]) !== undefined
  const { unattended, check } = context.run
  const command = goalCommand(driver, { defaults, tokensChosen, unattended, check })
  return mergeHooks(opencode.commandHooks({ goal: command }), driver.hooks)
})

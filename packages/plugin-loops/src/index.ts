import { join } from "node:path"
import { defineBuiltin, mergeHooks } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { createDriver } from "@agent-perks/driver"
import { clip, folders } from "@agent-perks/system"
import { loopCommand, replyHooks } from "./command.ts"
import { createDecider } from "./decide.ts"
import { declaration } from "./declaration.ts"
import { keep, loopBlock, reminder, stepLabel } from "./prompts.ts"
import { withReadyLoops } from "./ready.ts"
import { settingsSchema } from "./settings.ts"
import { stateSchema } from "./state.ts"
import { loopTools } from "./tools.ts"

export const Loops: Plugin = defineBuiltin(declaration, async (context) => {
  const { opencode, config, options } = context
  const settings = withReadyLoops(config.section("loops", settingsSchema, options))
  const decide = createDecider(context)
  const file = join(folders(config.env).state, "loops", "state.json")
  const driver = createDriver(context, {
    kind: "loop",
    file,
    stateSchema,
    system: loopBlock,
    keep,
    reminder,
    decide,
    path: (loop) => loop.state.path,
    position: ({ state }) => clip(stepLabel(state), 40),
  })
  const loops = { ...context, settings, driver }
  return mergeHooks(
    opencode.commandHooks({ loop: loopCommand(loops) }),
    replyHooks(loops),
    driver.hooks,
    loopTools(loops),
  )
})

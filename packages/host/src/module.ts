// What OpenCode 2 loads, through `exports`. OpenCode 1 loads `index.ts`, through `main`, because a default export would make
// it ignore the spare exports there.

import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { Perks } from "./index.ts"

export * from "./index.ts"

export default pluginModule("agent-perks", Perks) as PluginModule

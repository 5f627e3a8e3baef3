import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { Loops } from "./index.ts"

export * from "./index.ts"

export default pluginModule(declaration.module, Loops) as PluginModule

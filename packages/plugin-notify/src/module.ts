import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { Notify } from "./index.ts"

export * from "./index.ts"

export default pluginModule(declaration.module, Notify) as PluginModule

import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { Gateway } from "./index.ts"

export * from "./index.ts"

export default pluginModule(declaration.module, Gateway) as PluginModule

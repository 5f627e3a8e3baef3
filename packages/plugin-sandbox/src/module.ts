import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { Sandbox } from "./index.ts"

export * from "./index.ts"

export default pluginModule(declaration.module, Sandbox) as PluginModule

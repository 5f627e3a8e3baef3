import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { ToothFairyAI } from "./index.ts"

export * from "./index.ts"

export default pluginModule("@agent-perks/plugin-auth", ToothFairyAI) as PluginModule

import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { Perks } from "./index.ts"

export * from "./index.ts"

export default pluginModule("agent-perks", Perks) as PluginModule

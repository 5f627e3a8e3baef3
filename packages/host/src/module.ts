import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import * as hub from "./index.ts"

export * from "./index.ts"

export default pluginModule("agent-perks", hub.Perks, Object.values(hub)) as PluginModule

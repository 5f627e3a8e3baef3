import type { PluginModule } from "@agent-perks/opencode"
import { hub } from "./hub/load.ts"
import * as plugins from "./index.ts"

export * from "./index.ts"

export default hub.pluginModule("agent-perks", plugins.Perks, Object.values(plugins)) as PluginModule

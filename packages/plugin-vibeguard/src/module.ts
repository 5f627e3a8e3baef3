import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { VibeGuard } from "./index.ts"

export * from "./index.ts"

export default pluginModule(declaration.module, VibeGuard) as PluginModule

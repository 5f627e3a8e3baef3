import { type PluginModule, pluginModule } from "@agent-perks/opencode"
import { declaration } from "./declaration.ts"
import { Manifests } from "./index.ts"

export * from "./index.ts"

export default pluginModule(declaration.module, Manifests) as PluginModule

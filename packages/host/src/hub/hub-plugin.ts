// What the hub's two entries need, in one module that can be taken from the bundle.

export { pluginModule } from "@agent-perks/opencode"
export { hubExport } from "@agent-perks/opencode/hub"
export { startHub } from "./hub.ts"

import type { Plugin } from "@agent-perks/core"
import { hub } from "./hub/load.ts"

const { hubExport, startHub } = hub

// All of these are the one hub. The spare exports pass on the logins of the plugins that it loads.
export const Perks: Plugin = hubExport(startHub)
export const PerksAuth01: Plugin = hubExport(startHub)
export const PerksAuth02: Plugin = hubExport(startHub)
export const PerksAuth03: Plugin = hubExport(startHub)
export const PerksAuth04: Plugin = hubExport(startHub)
export const PerksAuth05: Plugin = hubExport(startHub)
export const PerksAuth06: Plugin = hubExport(startHub)
export const PerksAuth07: Plugin = hubExport(startHub)
export const PerksAuth08: Plugin = hubExport(startHub)
export const PerksAuth09: Plugin = hubExport(startHub)
export const PerksAuth10: Plugin = hubExport(startHub)
export const PerksAuth11: Plugin = hubExport(startHub)
export const PerksAuth12: Plugin = hubExport(startHub)
export const PerksAuth13: Plugin = hubExport(startHub)
export const PerksAuth14: Plugin = hubExport(startHub)
export const PerksAuth15: Plugin = hubExport(startHub)
export const PerksAuth16: Plugin = hubExport(startHub)

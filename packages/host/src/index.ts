import type { Hooks, Plugin, PluginInput } from "@agent-perks/core"
import { startHub } from "./hub/hub.ts"

// Kept on the input, which OpenCode shares among a directory's plugins, so that a hub listed twice starts once.
const PENDING = Symbol.for("agent-perks.hub.1")

/**
 * OpenCode takes one `auth` hook from each exported function. So the first export that it calls starts the hub, and each
 * later one hands over the next nested plugin's `auth` and `provider` hooks.
 */
function nextHooks(): Plugin {
  return async function perks(input: PluginInput & { [PENDING]?: Promise<Hooks[]> }) {
    input[PENDING] ??= startHub(input)
    return (await input[PENDING]).shift() ?? {}
  }
}

export const Perks: Plugin = nextHooks()
export const PerksAuth01: Plugin = nextHooks()
export const PerksAuth02: Plugin = nextHooks()
export const PerksAuth03: Plugin = nextHooks()
export const PerksAuth04: Plugin = nextHooks()
export const PerksAuth05: Plugin = nextHooks()
export const PerksAuth06: Plugin = nextHooks()
export const PerksAuth07: Plugin = nextHooks()
export const PerksAuth08: Plugin = nextHooks()
export const PerksAuth09: Plugin = nextHooks()
export const PerksAuth10: Plugin = nextHooks()
export const PerksAuth11: Plugin = nextHooks()
export const PerksAuth12: Plugin = nextHooks()
export const PerksAuth13: Plugin = nextHooks()
export const PerksAuth14: Plugin = nextHooks()
export const PerksAuth15: Plugin = nextHooks()
export const PerksAuth16: Plugin = nextHooks()

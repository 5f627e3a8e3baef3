import type { Plugin } from "@agent-perks/core"
import { entryUrl, importBundled, useBundle } from "@agent-perks/system/bundle"

useBundle()

export const RunnerPlugin: Plugin = (
  await importBundled<typeof import("./runner-plugin.ts")>(entryUrl(import.meta.url, "./runner-plugin.ts"))
).RunnerPlugin

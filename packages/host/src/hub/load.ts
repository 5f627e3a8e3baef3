import { entryUrl, importBundled, useBundle } from "@agent-perks/system/bundle"

useBundle()

export const hub: typeof import("./hub-plugin.ts") = await importBundled(entryUrl(import.meta.url, "./hub-plugin.ts"))

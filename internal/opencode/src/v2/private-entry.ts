import { entryUrl, importBundled, useBundle } from "@agent-perks/system/bundle"

useBundle()

type Module = typeof import("./private-plugin.ts")

export const { privatePlugin }: Module = await importBundled<Module>(entryUrl(import.meta.url, "./private-plugin.ts"))

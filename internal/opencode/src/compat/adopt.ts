import { statSync } from "node:fs"
import { isHub, isLoadedByOpenCode, isOurs, type Listing } from "@agent-perks/config"
import type { Plugin } from "@agent-perks/core"
import { dig, isObject, messageOf } from "@agent-perks/system"
import type { OpenCode } from "../types.ts"
import { isSkipped } from "../v2/loading.ts"
import { sharedIn } from "../v2/shared.ts"
import { type ConnectPlugin, type Gap, NAMED_CLIENT, recordGaps } from "./gaps.ts"

/** Which of the plugins in OpenCode's own lists and folders the hub has to load, because this OpenCode does not. */
export interface Adoption {
  /** Whether the hub should import a listing. */
  mayNeedHub(listing: Listing): boolean
  /** Whether OpenCode has loaded it after all, now that its module is known. */
  isNative(listing: Listing, module: object): boolean
  /** Wraps a plugin from the file `entry`, so that what it asks for in vain is recorded under its name. */
  watch(listing: Listing, entry: string, plugin: Plugin): Plugin
}

/** What the hub adopts on OpenCode 2, for starting those plugins where no OpenCode runs. It records nothing. */
export const TRIAL_ADOPTION: Adoption = {
  mayNeedHub: (listing) => !isHub(listing) && (isSkipped(listing) || !isOurs(listing)),
  isNative: (listing, module) =>
    isLoadedByOpenCode(listing) &&
    !isSkipped(listing) &&
    ["setup", "effect"].some((key) => typeof dig(module, ["default", key]) === "function"),
  watch: (_listing, _entry, plugin) => plugin,
}

/** On OpenCode 2, this also tells runs that the plugins which it refuses are taken care of. */
export function adoptPlugins(opencode: OpenCode, directory: string): Adoption | undefined {
  if (opencode.line === 1) return undefined
  sharedIn(directory).hasHub = true
  return {
    ...TRIAL_ADOPTION,
    watch: (listing, entry, plugin) => async (input, options) => {
      const stamp = statSync(entry).mtimeMs
      const record = (...gaps: Gap[]): Promise<void> =>
        recordGaps(process.env, listing, stamp, gaps).catch((error) => opencode.log("warn", messageOf(error)))
      const { gapsInHooks, withStandIns } = await import("./stand-ins.ts")
      const clientOf = dig(input.client, [NAMED_CLIENT]) as ConnectPlugin
      await record()
      const hooks = await plugin({ ...input, ...clientOf(`Plugin ${listing.name}`, record) }, options)
      // The loader explains what is wrong with anything else.
      if (!isObject(hooks)) return hooks
      await record(...gapsInHooks(hooks))
      return withStandIns(listing.name, hooks, record)
    },
  }
}

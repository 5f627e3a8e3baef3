import { isHub, isLoadedByOpenCode, isOurs, type Listing } from "@agent-perks/config"
import { dig } from "@agent-perks/system"
import type { OpenCode } from "./types.ts"
import { isSkipped } from "./v2/loading.ts"
import { sharedIn } from "./v2/shared.ts"

/** Which of the plugins in OpenCode's own lists and folders the hub has to load, because this OpenCode does not. */
export interface Adoption {
  /** Whether the hub should import a listing. */
  mayNeedHub(listing: Listing): boolean
  /** Whether OpenCode has loaded it after all, now that its module is known. */
  isNative(listing: Listing, module: object): boolean
}

/** On OpenCode 2, this also tells runs that the plugins which it refuses are taken care of. */
export function adoptPlugins(opencode: OpenCode, directory: string): Adoption | undefined {
  if (opencode.line === 1) return undefined
  sharedIn(directory).hasHub = true
  return {
    mayNeedHub: (listing) => !isHub(listing) && (isSkipped(listing) || !isOurs(listing)),
    isNative: (listing, module) =>
      isLoadedByOpenCode(listing) &&
      !isSkipped(listing) &&
      ["setup", "effect"].some((key) => typeof dig(module, ["default", key]) === "function"),
  }
}

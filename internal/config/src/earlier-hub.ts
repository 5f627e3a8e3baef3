import { statSync } from "node:fs"
import { dirname } from "node:path"
import { ancestors, REGISTRY_VERSION } from "@agent-perks/system"
import { isHub, isLoadedByOpenCode, type Listing } from "./listings.ts"
import { readPackageJson } from "./package-json.ts"

function isEarlier(listing: Listing): boolean {
  // A missing path has an error of its own, and OpenCode keeps a package from npm in a place that only it knows.
  const found = listing.kind === "path" && statSync(listing.path, { throwIfNoEntry: false })
  if (!found) return false
  for (const folder of ancestors(found.isFile() ? dirname(listing.path) : listing.path).toReversed()) {
    const manifest = readPackageJson(folder)
    if (manifest) return (manifest.perksRegistry ?? 0) < REGISTRY_VERSION
  }
  return false
}

/** A sentence for each listing of a hub that is too old to tell this code which guards it has started. */
export function earlierHubs({ listings }: { listings: Listing[] }): string[] {
  return listings
    .filter((listing) => isHub(listing) && isLoadedByOpenCode(listing) && isEarlier(listing))
    .map(({ source, spec }) => `${source} lists ${spec}, an earlier copy of the hub, which this one cannot work with.`)
}

export const REPLACE_EARLIER_HUB = "Update that copy, or remove the entry and run `perks init`."

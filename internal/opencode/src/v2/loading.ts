// Which of the user's plugins OpenCode 2 loads by itself. The hub loads the rest, which were written for OpenCode 1.

import { statSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { isLoadedByOpenCode, isOurs, type Listing } from "@agent-perks/config"
import { isWithin, realTarget } from "@agent-perks/system"
import type { Bridge } from "./bridge.ts"
import type { HostPlugin } from "./host.ts"

export const PRIVATE_PLUGIN_ID = "agent-perks.run"

/** OpenCode 2 skips a file that a `plugin` list names, with only a line in its log. It does load the files in its folders. */
export function isSkipped(listing: Listing): listing is Listing & { path: string } {
  const isListedFile = listing.kind === "path" && !listing.path.startsWith(listing.source)
  return (
    isListedFile && isLoadedByOpenCode(listing) && statSync(listing.path, { throwIfNoEntry: false })?.isFile() === true
  )
}

/** OpenCode's message for each plugin that it could not load, and that no hub has taken on. */
export async function loadFailures({ ctx, shared }: Bridge, listings: Listing[]): Promise<string[]> {
  // OpenCode lists its plugins, and has its models and agents, only when all of them have been set up.
  while (!(await ctx.plugin.list()).data.some(({ id }) => id === PRIVATE_PLUGIN_ID)) await sleep(10)
  // A plugin has an id once its module has been accepted. The hub tries the others by itself, unless they come from a config that
  // we do not read, such as the `project_overlay` of OpenCode 2.5.
  const isLeftToHub = ({ path, target }: HostPlugin["source"]): boolean =>
    shared.hasHub &&
    listings.some((listing) =>
      listing.kind === "path" ? path && isWithin(realTarget(path), realTarget(listing.path)) : listing.spec === target,
    )
  const failed = (await ctx.plugin.list()).data.filter(
    ({ id, source, state }) => state.status === "failed" && (id || !isLeftToHub(source)),
  )
  const skipped = listings.flatMap((listing) => (isSkipped(listing) && !isOurs(listing) ? listing.path : []))
  return [
    ...shared.failures,
    ...failed.map(
      ({ id, source, state }) => `Failed to load plugin ${source.target ?? source.path ?? id}: ${state.error}`,
    ),
    ...(shared.hasHub ? [] : skipped).map((path) => `OpenCode 2 does not load ${path}, and no hub is listed to do so.`),
  ]
}

// Which of the user's plugins OpenCode 2 loads by itself. The hub loads the rest, which were written for OpenCode 1.

import { statSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { isLoadedByOpenCode, type Listing } from "@agent-perks/config"
import type { Bridge } from "./bridge.ts"

export const PRIVATE_PLUGIN_ID = "agent-perks.run"

/** OpenCode 2 skips a file that a `plugin` list names, with only a line in its log. It does load the files in its folders. */
export function isSkipped(listing: Listing): listing is Listing & { path: string } {
  const isListedFile = listing.kind === "path" && !listing.path.startsWith(listing.source)
  return (
    isListedFile && isLoadedByOpenCode(listing) && statSync(listing.path, { throwIfNoEntry: false })?.isFile() === true
  )
}

/** OpenCode's message for each plugin that it could not load, and that no hub has taken on. */
export async function loadFailures({ ctx, shared }: Bridge, skipped: string[]): Promise<string[]> {
  // OpenCode lists its plugins, and has its models and agents, only when all of them have been set up.
  while (!(await ctx.plugin.list()).data.some(({ id }) => id === PRIVATE_PLUGIN_ID)) await sleep(10)
  // A plugin has an id once its module has been accepted, so one without is among those that the hub tries by itself.
  const failed = (await ctx.plugin.list()).data.filter(
    ({ id, state }) => state.status === "failed" && (id || !shared.hasHub),
  )
  return [
    ...shared.failures,
    ...failed.map(
      ({ id, source, state }) => `Failed to load plugin ${source.target ?? source.path ?? id}: ${state.error}`,
    ),
    ...(shared.hasHub ? [] : skipped).map((path) => `OpenCode 2 does not load ${path}, and no hub is listed to do so.`),
  ]
}

// What plugins for OpenCode 1 have asked for and cannot have on OpenCode 2. Most of it shows only while a plugin runs, so the
// hub keeps a record for `perks list` and `perks doctor`.

import { join } from "node:path"
import type { Listing } from "@agent-perks/config"
import type { PluginInput } from "@agent-perks/core"
import { type Env, folders, openStore, type Store } from "@agent-perks/system"

export interface Gap {
  /** Such as `the call POST /session/:id/revert`. */
  what: string
  /** Whether it may be a guard, so that model requests stop. */
  stops?: boolean
}

export type GapListener = (gap: Gap) => Promise<void>

/** Makes the ways to OpenCode for one plugin, so that what it asks for in vain is known under its name. */
export type ConnectPlugin = (plugin: string, onGap?: GapListener) => Pick<PluginInput, "client" | "serverUrl">

/** The adapter's client has its `ConnectPlugin` under this key. */
export const NAMED_CLIENT = "perksClientOf"

interface Records {
  /** `stamp` changes with the plugin's code, after which the gaps no longer count. */
  plugins: Record<string, { stamp: number; gaps: Gap[] }>
}

const keyOf = (listing: Listing): string => (listing.kind === "path" ? listing.path : listing.spec)

const openRecords = (env: Env): Store<Records> =>
  openStore<Records>({
    file: join(folders(env).state, "not-offered.json"),
    version: 1,
    empty: () => ({ plugins: {} }),
    parse: (stored) => ({ plugins: { ...(stored as Partial<Records>).plugins } }),
    report: () => {},
  })

/** Adds to a plugin's record, or begins it afresh if `stamp` is new. Nothing is written if nothing changes. */
export async function recordGaps(env: Env, listing: Listing, stamp: number, added: Gap[]): Promise<void> {
  const [store, key] = [openRecords(env), keyOf(listing)]
  function merged({ plugins }: Records): Gap[] {
    const earlier = plugins[key]?.stamp === stamp ? plugins[key].gaps : []
    return [...new Map([...earlier, ...added].map((gap) => [gap.what, gap])).values()]
  }
  const now = store.read()
  if (JSON.stringify(merged(now)) === JSON.stringify(now.plugins[key]?.gaps ?? [])) return
  await store.update((records) => {
    records.plugins[key] = { stamp, gaps: merged(records) }
  })
}

/** What the hub has recorded of these plugins. */
export function recordedGaps(env: Env, listings: Listing[]): (Gap & { plugin: string; message: string })[] {
  const { plugins } = openRecords(env).read()
  return [...new Map(listings.map((listing) => [keyOf(listing), listing.name]))].flatMap(([key, plugin]) =>
    (plugins[key]?.gaps ?? []).map((gap) => {
      const effect = gap.stops ? " It may be a guard, so model requests stop when the plugin uses it." : ""
      return { ...gap, plugin, message: `Plugin ${plugin} does not get ${gap.what} on OpenCode 2.${effect}` }
    }),
  )
}

import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import type { PerksConfig } from "@agent-perks/config"
import type { PluginOptions } from "@agent-perks/core"
import { BUILTINS, type BuiltinEntry } from "../builtins.ts"
import { AUTH_PACKAGE, INTERNAL } from "../internal.ts"
import { discover, type Listing } from "./discover.ts"
import type { Failure } from "./failure.ts"

export interface PlannedBuiltin {
  kind: "builtin"
  name: string
  level: "builtin"
  source: string
  spec: string
  options?: PluginOptions
  builtin: BuiltinEntry
}

export interface PlannedInternal extends Omit<PlannedBuiltin, "kind" | "level" | "builtin"> {
  kind: "internal"
  level: "internal"
  load(): Promise<object>
}

export type Planned = PlannedInternal | PlannedBuiltin | Listing

export interface Plan {
  /** The auth plugins, which load first whatever the config says. */
  internal: PlannedInternal[]
  /** What to load after them, in order. */
  plugins: Planned[]
  /** What OpenCode loads by itself, the hub included. */
  outer: Listing[]
  skipped: { listing: Listing; reason: string }[]
  failures: Failure[]
}

export interface PlanOptions {
  /** Whether we run inside OpenCode, which loads some sources by itself. */
  insideOpenCode: boolean
  builtins?: readonly BuiltinEntry[]
}

/** A git install is the whole repository, whose root package has another name. */
export function isHub(listing: Listing): boolean {
  return (
    listing.name === "agent-perks" ||
    (listing.kind === "path" && existsSync(join(listing.path, "packages/host/src/hub")))
  )
}

const isSameCode = (a: Listing, b: Listing): boolean =>
  a.kind === "path" && b.kind === "path" ? a.path === b.path : a.kind === b.kind

/** One name is one plugin, except that one list may name files in different folders that happen to share theirs. */
function replaces(other: Listing, listing: Listing): boolean {
  const apart = other.kind === "path" && listing.kind === "path" && dirname(other.path) !== dirname(listing.path)
  return other.name === listing.name && !(apart && other.source === listing.source)
}

/** Decides what loads and in which order. It installs and imports nothing. */
export function planPlugins(config: PerksConfig, { insideOpenCode, builtins = BUILTINS }: PlanOptions): Plan {
  const failures: Failure[] = []
  const listings = discover(config, (failure) => failures.push(failure))
  const outer = insideOpenCode ? listings.filter(({ owner }) => owner !== "tfcode") : []
  const ours = listings.filter(({ owner }) => owner === "tfcode" || (owner === "shared" && !insideOpenCode))
  const strongest = new Map(ours.map((listing) => [listing.name, listing]))
  const theirs = new Map(outer.map((listing) => [listing.name, listing]))

  const internal = INTERNAL.filter(({ inOpenCode }) => !(inOpenCode && insideOpenCode)).map(
    ({ name, spec, load }): PlannedInternal => {
      const { options } = strongest.get(AUTH_PACKAGE) ?? theirs.get(AUTH_PACKAGE) ?? {}
      return { kind: "internal", level: "internal", source: "always on", name, spec, load, options }
    },
  )

  const plugins = builtins.flatMap((builtin): Planned[] => {
    const setting = config.perks.get(builtin.perk)
    const listing = strongest.get(builtin.package)
    const source = setting?.layer.source ?? listing?.source
    if (!source || setting?.on === false) return []
    const options = listing?.options ?? theirs.get(builtin.package)?.options
    return [{ kind: "builtin", name: builtin.perk, level: "builtin", source, spec: builtin.package, options, builtin }]
  })

  function reasonToSkip(listing: Listing): string | undefined {
    const builtin = builtins.find((entry) => entry.package === listing.name)
    if (builtin)
      return config.perks.get(builtin.perk)?.on === false ? `perks.${builtin.perk} is false` : "it loads as a builtin"
    if (listing.name === AUTH_PACKAGE) return "it is always loaded"
    if (isHub(listing)) return "it is the hub itself"
    // What OpenCode loads cannot be replaced, but a weaker source's file of the same name must not displace ours.
    const outside = theirs.get(listing.name)
    if (outside && (isSameCode(outside, listing) || listings.indexOf(outside) > listings.indexOf(listing)))
      return `OpenCode loads it from ${outside.source}`
    const winner = ours.findLast((other) => replaces(other, listing))
    return winner === listing ? undefined : `replaced by the one from ${winner?.source}`
  }

  const skipped: Plan["skipped"] = []
  for (const listing of ours) {
    const reason = reasonToSkip(listing)
    if (reason) skipped.push({ listing, reason })
    else plugins.push(listing)
  }
  return { internal, plugins, outer, skipped, failures }
}

import { dirname } from "node:path"
import type { PerksConfig } from "@agent-perks/config"
import { BUILTINS, type Declaration, isHub, isLoadedByOpenCode, type Listing } from "@agent-perks/config"
import type { PluginOptions } from "@agent-perks/core"
import type { Adoption } from "@agent-perks/opencode/hub"
import type { Failure } from "./failure.ts"
import { failure } from "./failure.ts"
import { AUTH_PACKAGE, INTERNAL } from "./internal.ts"

export interface PlannedBuiltin {
  kind: "builtin"
  name: string
  level: "builtin"
  source: string
  spec: string
  options?: PluginOptions
  builtin: Declaration
}

export interface PlannedInternal extends Omit<PlannedBuiltin, "kind" | "level" | "builtin"> {
  kind: "internal"
  level: "internal"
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

const isSameCode = (a: Listing, b: Listing): boolean =>
  a.kind === "path" && b.kind === "path" ? a.path === b.path : a.kind === b.kind

/** One name is one plugin, except that one list may name files in different folders that happen to share theirs. */
function replaces(other: Listing, listing: Listing): boolean {
  const apart = other.kind === "path" && listing.kind === "path" && dirname(other.path) !== dirname(listing.path)
  return other.name === listing.name && !(apart && other.source === listing.source)
}

/** Decides what loads and in which order. It installs and imports nothing. */
export function planPlugins(config: PerksConfig, insideOpenCode: boolean, adoption?: Adoption): Plan {
  const { listings } = config
  const outer = insideOpenCode
    ? listings.filter((listing) => isLoadedByOpenCode(listing) && !adoption?.mayNeedHub(listing))
    : []
  const ours = listings.filter((listing) => (insideOpenCode ? !outer.includes(listing) : listing.owner !== "opencode"))
  const theirs = new Map(outer.map((listing) => [listing.name, listing]))

  const { options } = [...outer, ...ours].findLast(({ name }) => name === AUTH_PACKAGE) ?? {}
  const internal = INTERNAL.filter(({ inOpenCode }) => !(inOpenCode && insideOpenCode)).map(
    ({ name, spec }): PlannedInternal => ({
      kind: "internal",
      level: "internal",
      source: "always on",
      name,
      spec,
      options,
    }),
  )

  const plugins = BUILTINS.flatMap((builtin): Planned[] => {
    const { on, perk, source = "", options, listings: named } = config.builtin(builtin.perk)
    // A builtin that is on only because OpenCode's own config lists it is left to OpenCode.
    const isLeft = !perk && named.length > 0 && !named.some((listing) => ours.includes(listing))
    if (!on || isLeft) return []
    return [{ kind: "builtin", name: builtin.perk, level: "builtin", source, spec: builtin.module, options, builtin }]
  })

  function reasonToSkip(listing: Listing): string | undefined {
    const builtin = BUILTINS.find(({ module }) => module === listing.name)
    if (builtin)
      return config.builtin(builtin.perk).perk === false ? `perks.${builtin.perk} is false` : "it loads as a builtin"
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
  const failures = config.invalidListings.map((invalid) => failure(invalid, "config", invalid.cause))
  return { internal, plugins, outer, skipped, failures }
}

import {
  BUILTINS,
  builtinCommand,
  type Declaration,
  HUB_PACKAGE,
  howToGoWithout,
  hubListing,
  isLoadedByOpenCode,
  isOurs,
  type Listing,
  type PerksConfig,
} from "@agent-perks/config"

export interface ChosenPlugins {
  /** What to add to the private host, as file URLs. */
  urls: string[]
  /** The builtins that have to be running before the run is prompted. */
  required: Declaration[]
  /** Why the run must not start. */
  errors: string[]
  warnings: string[]
}

/** A package that is installed beside this code. */
function findPackage(name: string): string | undefined {
  try {
    return import.meta.resolve(name)
  } catch {
    return undefined
  }
}

/**
 * Gives a run the default guards, all of the user's own guards and plugins, and the builtin that its command needs, even where OpenCode's own
 * config lists none of them. The hub brings them all. Where it is not installed, each builtin is added by itself.
 */
export function choosePlugins(config: PerksConfig, command = "", find = findPackage): ChosenPlugins {
  const chosen: ChosenPlugins = { urls: [], required: [], errors: [], warnings: [] }
  const needed = builtinCommand(command)?.builtin
  const hubListed = hubListing(config) !== undefined
  const hub = hubListed ? undefined : find(`${HUB_PACKAGE}/plugin`)
  const hasHub = hubListed || hub !== undefined
  const advice = `List the hub, ${HUB_PACKAGE}, in OpenCode's config.`
  if (hub) chosen.urls.push(hub)

  for (const builtin of BUILTINS) {
    const { inRuns: on, perk, listings } = config.builtin(builtin.perk)
    if (builtin === needed && perk === false)
      chosen.errors.push(`/${command} needs perks.${builtin.perk}, which is false.`)
    if (!(on || (builtin === needed && perk !== false))) continue
    const loadsAnyway = listings.some(isLoadedByOpenCode) || (on && hasHub)
    const url = loadsAnyway ? undefined : find(builtin.module)
    const lacking = `The run needs ${builtin.perk}, and nothing loads it. ${advice}`
    if (url) chosen.urls.push(url)
    if (loadsAnyway || url) chosen.required.push(builtin)
    else if (builtin.guard) chosen.errors.push(`${lacking} ${howToGoWithout(builtin.perk)}`)
    else if (builtin === needed) chosen.errors.push(lacking)
    else chosen.warnings.push(`The run goes without ${builtin.perk}, since nothing loads it. ${advice}`)
  }

  // Any of the user's own plugins may be a guard, and only the hub loads those in our files and folders.
  const isOwn = (listing: Listing): boolean => !isLoadedByOpenCode(listing) && !isOurs(listing)
  const own = hasHub ? [] : [...config.listings.filter(isOwn), ...config.invalidListings]
  if (own.length > 0)
    chosen.errors.push(`Nothing loads your plugins ${own.map(({ name }) => name).join(", ")}. ${advice}`)
  return chosen
}

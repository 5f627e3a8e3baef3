import { join } from "node:path"
import { parseCommand } from "@agent-perks/builtin"
import { type Perk, type PerksConfig, projectFolders } from "@agent-perks/config"
import { findListing } from "@agent-perks/outcomes/alerts"
import { folders, listFolder } from "@agent-perks/system"

/** The perks that do something within a run, each with the folder of its package. */
const IN_A_RUN: Partial<Record<Perk, string>> = {
  vibeguard: "plugin-vibeguard",
  goal: "plugin-goal",
  loops: "plugin-loops",
  email: "plugin-email",
  plugins: "agent-manifests",
  tinyagi: "agent-perks",
}

/** A package that is installed beside this one. */
function findPackage(name: string): string | undefined {
  try {
    return import.meta.resolve(name)
  } catch {
    return undefined
  }
}

/** The lists and folders of the user's own plugins that the hub reads and OpenCode does not. */
function ownPlugins(config: PerksConfig): string[] {
  const { home, config: global } = folders(config.env)
  const parents = [global, ...[home, ...projectFolders(config)].map((folder) => join(folder, ".tfcode"))]
  const lists = config.layers.filter(({ owner, data }) => owner === "tfcode" && [data.plugin ?? []].flat().length > 0)
  const filled = parents
    .flatMap((parent) => [join(parent, "plugin"), join(parent, "plugins")])
    .filter((folder) => listFolder(folder).length > 0)
  return [...new Set([...lists.map(({ source }) => source), ...filled])].map((where) => `the plugins in ${where}`)
}

/**
 * What to add to a run's OpenCode, so that it has the command's builtin and all the user's guards even where OpenCode's
 * config does not list the hub; and what it will still lack. What is loaded twice runs once.
 */
export function pluginsFor(
  config: PerksConfig,
  prompt = "",
  find: typeof findPackage = findPackage,
): { urls: string[]; problems: string[] } {
  const readByOpenCode = { ...config, layers: config.layers.filter(({ owner }) => owner !== "tfcode") }
  const isListed = (folder = ""): boolean => Boolean(findListing(readByOpenCode, folder))
  const isOn = (perk: Perk): boolean | undefined => config.perks.get(perk)?.on
  const needed = ({ goal: "goal", loop: "loops" } as Record<string, Perk>)[parseCommand(prompt)?.name ?? ""]
  const perks = (Object.keys(IN_A_RUN) as Perk[]).filter((perk) => isOn(perk) && !isListed(IN_A_RUN[perk]))
  const own = ownPlugins(config)

  const hub = perks.length + own.length > 0 ? find("agent-perks") : undefined
  const hasHub = Boolean(hub) || isListed("agent-perks") || isListed("packages/host")
  const alone = (perk: Perk): string | undefined =>
    isListed(IN_A_RUN[perk]) || (hasHub && isOn(perk)) ? undefined : find(`@agent-perks/${IN_A_RUN[perk]}`)
  const wanted = (["vibeguard", "goal", "loops"] as const).filter((perk) => isOn(perk) ?? perk === needed)
  const urls = [hub, ...wanted.map(alone)].filter((url) => url !== undefined)

  const supplied: Perk[] = wanted.filter(alone)
  const lacking = hasHub
    ? []
    : [...perks.filter((perk) => !supplied.includes(perk)).map((perk) => `perks.${perk}`), ...own]
  const problems = [
    needed && !(isOn(needed) ?? (isListed(IN_A_RUN[needed]) || supplied.includes(needed)))
      ? `The prompt needs perks.${needed} to be on.`
      : [],
    lacking.length > 0
      ? `Its runs will go without ${lacking.join(" and ")}. List the hub, agent-perks, in OpenCode's config.`
      : [],
  ].flat()
  return { urls, problems }
}

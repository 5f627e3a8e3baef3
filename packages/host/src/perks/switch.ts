import { existsSync } from "node:fs"
import { join } from "node:path"
import { runContext } from "@agent-perks/builtin"
import {
  BUILTINS,
  type ConfigOptions,
  editDocument,
  hint,
  loadConfig,
  PERKS,
  type Place,
  placeOf,
  projectFolders,
  readEditable,
  readText,
} from "@agent-perks/config"
import { type Env, folders, isObject, withLock } from "@agent-perks/system"
import { listPerks, mark, type PerkState } from "./state.ts"

class PerkError extends Error {
  override readonly name = "PerkError"
  readonly code: "unknown" | "unattended"
  constructor(code: PerkError["code"], message: string) {
    super(message)
    this.code = code
  }
}

export interface Switched extends PerkState {
  requested: boolean
  /** Where it was written. */
  file: string
  /** A stronger source says otherwise, so `enabled` is not what was requested. */
  overridden: boolean
}

export function parsePerks(names: readonly string[]): string[] {
  if (names.length === 0) throw new PerkError("unknown", `Name at least one perk: ${PERKS.join(", ")}`)
  return [...new Set(names.map((name) => name.toLowerCase()))].map((name) => {
    const perk = PERKS.find((known) => known === name)
    if (!perk) throw new PerkError("unknown", `Unknown perk "${name.slice(0, 80)}"; ${hint(name, PERKS)}`)
    return perk
  })
}

/** The strongest `tfcode.json` in these folders, and else the global one. */
export function settingsFile(env: Env, places: string[] = []): string {
  const { config: global } = folders(env)
  const files = [global, ...places].flatMap((folder) =>
    ["tfcode.json", "tfcode.jsonc"].map((name) => join(folder, name)),
  )
  return files.findLast((file) => existsSync(file)) ?? join(global, "tfcode.json")
}

/** The project's strongest `tfcode.json` when it has one, and else the global one. */
export function perksFile(config: Place): string {
  const { home } = folders(config.env)
  const projects = projectFolders(config)
  const hidden = projects.filter((folder) => folder !== home).map((folder) => join(folder, ".tfcode"))
  return settingsFile(config.env, [...projects, ...hidden])
}

/** The one place that writes `perks.*`. It says what is in force afterwards, which may not be what was asked for. */
export async function switchPerks(options: ConfigOptions, names: readonly string[], on: boolean): Promise<Switched[]> {
  const place = placeOf(options)
  if (runContext(place.env).unattended)
    throw new PerkError("unattended", "Perks cannot be switched in an unattended run. A person has to do it.")
  const perks = parsePerks(names)
  const file = perksFile(place)
  // Broken settings are reported before anything is written. But an empty file has nothing to lose, and is filled.
  if (readText(file)?.trim() !== "") await loadConfig(options)
  await withLock(join(folders(place.env).state, "perks.lock"), () => {
    if (!isObject(readEditable(file)?.data.perks)) editDocument(file, ["perks"], {})
    for (const perk of perks) editDocument(file, ["perks", perk], on)
  })
  return listPerks(await loadConfig(options))
    .filter(({ name }) => perks.includes(name))
    .map((state) => ({ ...state, requested: on, file, overridden: state.enabled !== on }))
}

export function describeSwitched(switched: Switched[]): string {
  const lines = switched.map(({ name, enabled, overridden, source, file }) =>
    overridden
      ? `${mark(enabled)} ${name} is still ${enabled ? "on" : "off"}: ${source} overrides what was written to ${file}`
      : `${mark(enabled)} ${name} is ${enabled ? "on" : "off"}, in ${file}`,
  )
  const applies = switched.some(({ overridden }) => !overridden)
  const notices = switched.flatMap(
    ({ name, enabled }) => (enabled && BUILTINS.find(({ perk }) => perk === name)?.notice) || [],
  )
  const lost = switched.filter(
    ({ name, enabled }) => !enabled && BUILTINS.find(({ perk }) => perk === name)?.guard?.inEveryRun,
  )
  return [
    ...lines,
    ...lost.map(
      ({ name }) => `Unattended runs go without ${name} too. Delete perks.${name} there to have it in those alone.`,
    ),
    ...notices.map((notice) => `${notice}.`),
    ...(applies ? ["It applies from the next message, once no session is working."] : []),
  ].join("\n")
}

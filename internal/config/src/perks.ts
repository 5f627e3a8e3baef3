import { dig, type Env, isObject, type KeyPath } from "@agent-perks/system"
import { ConfigError, locate } from "./jsonc.ts"
import type { Layer } from "./layers.ts"
import { valueAt } from "./references.ts"
import { hint, suggest } from "./suggest.ts"

export const PERKS = [
  "vibeguard",
  "goal",
  "loops",
  "scheduler",
  "gateway",
  "email",
  "notifications",
  "plugins",
  "tinyagi",
] as const
export type Perk = (typeof PERKS)[number]

export interface PerkSetting {
  on: boolean
  /** The source that decides it. */
  layer: Layer
  legacy: boolean
}

const TOP_KEYS = ["plugin", "perks", "builtin", "auth", ...PERKS.filter((perk) => perk !== "plugins")]

/** A file of ours may also hold the host's settings, so only a near miss of one of our keys is a fault. */
function checkTopKeys(layer: Layer): void {
  const ours = layer.owner === "tfcode" ? TOP_KEYS : ["perks"]
  for (const key of Object.keys(layer.data)) {
    const likely = TOP_KEYS.includes(key) ? undefined : suggest(key, ours)
    if (likely) throw new ConfigError(`${locate(layer, [key])}: unknown key "${key}"; did you mean "${likely}"?`)
  }
}

/** Which perks are set, and where. `perks.<name>` in any source beats the legacy `builtin.<name>.enabled` in all. */
export function readPerks(layers: Layer[], env: Env, warn: (message: string) => void): Map<Perk, PerkSetting> {
  const settings = new Map<Perk, PerkSetting>()
  layers.forEach(checkTopKeys)

  for (const block of ["builtin", "perks"] as const) {
    const legacy = block === "builtin"
    for (const layer of layers) {
      const wrong = (path: KeyPath, expected: string): ConfigError =>
        new ConfigError(
          `${locate(layer, path)}: ${path.join(".")} must be ${expected}, not ${JSON.stringify(dig(layer.data, path)) ?? "missing"}`,
        )
      const entries = layer.data[block] ?? {}
      if (!isObject(entries))
        throw wrong([block], `an object such as { "goal": ${legacy ? '{ "enabled": true }' : "true"} }`)

      for (const name of Object.keys(entries)) {
        const perk = PERKS.find((known) => known === name)
        if (!perk) {
          // A slip must not leave a guard off, but TF Code has perks that we lack, and its files should still load.
          const message = `${locate(layer, [block, name])}: unknown perk "${name}"; ${hint(name, PERKS)}`
          if (suggest(name, PERKS)) throw new ConfigError(message)
          warn(message)
          continue
        }
        const path = legacy ? [block, name, "enabled"] : [block, name]
        const value = valueAt(layer, path, env)
        if (![true, false, "true", "false"].includes(value as string)) throw wrong(path, "true or false")
        settings.set(perk, { on: String(value) === "true", layer, legacy })
      }
    }
  }
  return settings
}

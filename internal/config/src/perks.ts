import { dig, type Env, isObject, type KeyPath } from "@agent-perks/system"
import { PERKS } from "./catalog.ts"
import { ConfigError, locate } from "./jsonc.ts"
import type { Layer } from "./layers.ts"
import { valueAt } from "./references.ts"
import { hint, suggest } from "./suggest.ts"

export interface PerkSetting {
  on: boolean
  /** The source that decides it. */
  source: string
}

// The perk `plugins` has no section, so a top-level "plugins" is a typo for "plugin".
const TOP_KEYS = [
  "plugin",
  "perks",
  "builtin",
  "auth",
  "runs",
  "workspace",
  ...PERKS.filter((perk) => perk !== "plugins"),
]

/** A file of ours may also hold the host's settings, so only a near miss of one of our keys is an error. */
function checkTopKeys(layer: Layer): void {
  const ours = layer.owner === "tfcode" ? TOP_KEYS : ["perks"]
  for (const key of Object.keys(layer.data)) {
    const likely = TOP_KEYS.includes(key) ? undefined : suggest(key, ours)
    if (likely) throw new ConfigError(`${locate(layer, [key])}: unknown key "${key}"; did you mean "${likely}"?`)
  }
}

/** Which perks are set, and where. `perks.<name>` in any source beats the legacy `builtin.<name>.enabled` in every source. */
export function readPerks(layers: Layer[], env: Env, warn: (message: string) => void): Map<string, PerkSetting> {
  const settings = new Map<string, PerkSetting>()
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
          // A typo must not leave a guard off. But TF Code has perks that we lack, and its files should still load.
          const message = `${locate(layer, [block, name])}: unknown perk "${name}"; ${hint(name, PERKS)}`
          if (suggest(name, PERKS)) throw new ConfigError(message)
          warn(message)
          continue
        }
        const path = legacy ? [block, name, "enabled"] : [block, name]
        const value = valueAt(layer, path, env)
        if (![true, false, "true", "false"].includes(value as string)) throw wrong(path, "true or false")
        settings.set(perk, { on: String(value) === "true", source: layer.source })
      }
    }
  }
  return settings
}

/** The last sentence of a refusal that a guard has caused by not starting. */
export const howToGoWithout = (perk: string): string =>
  `To go without this guard, run \`perks disable ${perk}\`, which sets perks.${perk} to false.`

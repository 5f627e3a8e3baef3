// OpenCode 2 shows a plugin no config. Plugins for OpenCode 1 read one, some of them to obey the user's permission rules, so
// it is read from the files.

import { merge, placeOf, readLayers, valueAt } from "@agent-perks/config"
import type { Config } from "@agent-perks/core"
import { isObject, type JsonObject } from "@agent-perks/system"
import type { HostRule } from "../v2/host.ts"
import { ourRules } from "../v2/names.ts"

const emptyConfig = (): Config => ({ agent: {}, command: {}, mcp: {}, provider: {} })

/** OpenCode 2's own list of rules, in the form of OpenCode 1's `permission`. In both, the last rule that matches wins. */
function asPermission(rules: HostRule[]): JsonObject {
  const byName: Record<string, JsonObject> = Object.create(null)
  for (const { permission, pattern, action } of ourRules(rules)) {
    const { [pattern]: _replaced, ...earlier } = byName[permission] ?? {}
    byName[permission] = { ...earlier, [pattern]: action }
  }
  return { ...byName }
}

/** The settings in OpenCode's files, merged. */
export function userConfig(directory: string): Config {
  try {
    const place = placeOf({ directory })
    return readLayers(place)
      .filter(({ owner }) => owner !== "tfcode")
      .flatMap((layer) => {
        const { permissions, ...settings } = valueAt(layer, [], place.env) as JsonObject
        if (typeof settings.permission === "string") settings.permission = { "*": settings.permission }
        return Array.isArray(permissions) ? [settings, { permission: asPermission(permissions) }] : [settings]
      })
      .reduce<unknown>(merge, emptyConfig()) as Config
  } catch {
    // The hub and each builtin read these files too. They report the fault, and a guard stops requests.
    return emptyConfig()
  }
}

/** The text of each setting, and of each entry of one that is a table. */
export type Snapshot = Map<string, string | undefined>

const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : [["", value]])

export function snapshot(config: Config): Snapshot {
  return new Map(
    Object.entries(config).flatMap(([key, value]) =>
      entriesOf(value).map(([name, entry]) => [`${key}.${name}`, JSON.stringify(entry)] as const),
    ),
  )
}

/** What hooks have added or changed since a snapshot. OpenCode applies the rest of the config by itself. */
export function changesSince(before: Snapshot, config: Config): Config {
  return Object.fromEntries(
    Object.entries(config).flatMap(([key, value]) => {
      const changed = entriesOf(value).filter(([name, entry]) => JSON.stringify(entry) !== before.get(`${key}.${name}`))
      return changed.length === 0 ? [] : [[key, isObject(value) ? Object.fromEntries(changed) : value]]
    }),
  )
}

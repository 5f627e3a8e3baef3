import { join } from "node:path"
import type { Place } from "@agent-perks/config"
import { FILE, isGuard, parseManifest, type Rule, type Tool } from "../format/parse.ts"
import { type Stages, stagesOf } from "../run/rules.ts"
import { type LastGood, openLastGood } from "./last-good.ts"
import { type Found, namesIn, readFolder, rootsOf } from "./scan.ts"
import { isCurrent, type Stamp, stamp } from "./stamp.ts"

export interface Entry extends Found {
  /** The rules in force: none if it is disabled, and its last good guards if it is invalid. */
  rules: Rule[]
  tools: Tool[]
}

/** Every manifest at one moment. */
export interface Snapshot {
  entries: Entry[]
  stages: Stages
  tools: Map<string, Tool>
}

export interface Catalog {
  roots: string[]
  /** Costs one `stat` for each manifest, and reads only what has changed. */
  current(): Snapshot
  invalidate(): void
  /** Stores the guards, so that they outlast this process should their file become invalid. */
  remember(): Promise<void>
}

export interface CatalogOptions {
  /** Read once, and ignore every later change. */
  frozen?: boolean
  report?(message: string): void
  changed?(now: Snapshot, before: Snapshot | undefined): void
}

interface Cached {
  stamps: Stamp[]
  found: Found | undefined
}

function inForce(found: Found, { texts }: LastGood): Entry {
  const { name, folder, text = "", manifest } = found
  if (!manifest) {
    const last = texts.get(name)
    return { ...found, tools: [], rules: (last && parseManifest(last, folder).manifest?.rules.filter(isGuard)) || [] }
  }
  const { rules = [], tools = [] } = manifest.source.enabled ? manifest : {}
  if (rules.some(isGuard)) texts.set(name, text)
  else texts.delete(name)
  return { ...found, rules, tools }
}

/** The manifests of a project, cached by modification time. */
export function openCatalog(place: Place, { frozen, report = () => {}, changed }: CatalogOptions = {}): Catalog {
  const roots = rootsOf(place)
  const lastGood = new Map(roots.map((root) => [root, openLastGood(root, place.env, report)]))
  let cache = new Map<string, Cached>()
  let stamps: Stamp[] | undefined
  let snapshot: Snapshot | undefined

  function read(folder: string): Cached {
    const known = cache.get(folder)
    if (known?.stamps.every(isCurrent)) return known
    const file = stamp(join(folder, FILE))
    // Without the file, the folder's own time shows whether one of a similar name has come or gone.
    return { stamps: file.stats ? [file] : [file, stamp(folder)], found: readFolder(folder) }
  }

  function rebuild(): Snapshot {
    const fresh = new Map<string, Cached>()
    const rootStamps = roots.map(stamp)
    const entries = [...lastGood].flatMap(([root, guards]) => {
      const own = namesIn(root).flatMap((name) => {
        const cached = read(join(root, name))
        fresh.set(join(root, name), cached)
        return cached.found ? inForce(cached.found, guards) : []
      })
      for (const name of guards.texts.keys()) if (!fresh.get(join(root, name))?.found) guards.texts.delete(name)
      return own
    })
    cache = fresh
    stamps = [...rootStamps, ...[...fresh.values()].flatMap((cached) => cached.stamps)]
    // Of two tools with one name, the first manifest's stands.
    const tools = new Map<string, Tool>()
    for (const tool of entries.flatMap((entry) => entry.tools)) if (!tools.has(tool.id)) tools.set(tool.id, tool)
    return { entries, tools, stages: stagesOf(entries.flatMap(({ rules }) => rules)) }
  }

  return {
    roots,
    current() {
      if (snapshot && (frozen || stamps?.every(isCurrent))) return snapshot
      const before = snapshot
      snapshot = rebuild()
      changed?.(snapshot, before)
      return snapshot
    },
    invalidate() {
      stamps = undefined
      cache.clear()
    },
    async remember() {
      for (const guards of lastGood.values()) await guards.save()
    },
  }
}

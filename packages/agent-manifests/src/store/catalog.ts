import { join } from "node:path"
import type { Place } from "@agent-perks/config"
import { FILE, isGuard, parseManifest, type Rule, type Tool } from "../format/parse.ts"
import { type Stages, stagesOf } from "../run/rules.ts"
import { type FileState, fileState, isCurrent } from "./file-state.ts"
import { type LastGood, openLastGood } from "./last-good.ts"
import { type Found, listVisible, readFolder, rootsOf } from "./scan.ts"

export interface Entry extends Found {
  /** The active rules. A disabled manifest has none, and an invalid one has the guards of its last valid version. */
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
  /** Returns the current manifests. It costs one `stat` for each, and reads only the files that have changed. */
  current(): Snapshot
  invalidate(): void
  /** Saves the guards to disk, so that they still apply after a restart if their manifest becomes invalid. */
  saveGuards(): Promise<void>
}

export interface CatalogOptions {
  /** Read once, and ignore every later change. */
  frozen?: boolean
  report?(message: string): void
  changed?(now: Snapshot, before: Snapshot | undefined): void
}

interface Cached {
  states: FileState[]
  found: Found | undefined
}

function toEntry(found: Found, { texts }: LastGood): Entry {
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
  let states: FileState[] | undefined
  let snapshot: Snapshot | undefined

  function read(folder: string): Cached {
    const known = cache.get(folder)
    if (known?.states.every(isCurrent)) return known
    const file = fileState(join(folder, FILE))
    // If plugin.json is missing, the folder is watched too, to notice a misnamed file being added or removed.
    return { states: file.stats ? [file] : [file, fileState(folder)], found: readFolder(folder) }
  }

  function rebuild(): Snapshot {
    const fresh = new Map<string, Cached>()
    const rootStates = roots.map(fileState)
    const entries = [...lastGood].flatMap(([root, guards]) => {
      const own = listVisible(root).flatMap((name) => {
        const cached = read(join(root, name))
        fresh.set(join(root, name), cached)
        return cached.found ? toEntry(cached.found, guards) : []
      })
      for (const name of guards.texts.keys()) if (!fresh.get(join(root, name))?.found) guards.texts.delete(name)
      return own
    })
    cache = fresh
    states = [...rootStates, ...[...fresh.values()].flatMap((cached) => cached.states)]
    // If two tools have the same name, the first manifest's tool wins.
    const tools = new Map<string, Tool>()
    for (const tool of entries.flatMap((entry) => entry.tools)) if (!tools.has(tool.id)) tools.set(tool.id, tool)
    return { entries, tools, stages: stagesOf(entries.flatMap(({ rules }) => rules)) }
  }

  return {
    roots,
    current() {
      if (snapshot && (frozen || states?.every(isCurrent))) return snapshot
      const before = snapshot
      snapshot = rebuild()
      changed?.(snapshot, before)
      return snapshot
    },
    invalidate() {
      states = undefined
      cache.clear()
    },
    async saveGuards() {
      for (const guards of lastGood.values()) await guards.save()
    },
  }
}

import { join } from "node:path"
import { hint, type Place, parseDocument, parseSettings } from "@agent-perks/config"
import { isObject, type JsonObject, messageOf } from "@agent-perks/system"
import { z } from "zod"
import { invalid, ManifestError } from "./errors.ts"
import { parseManifest } from "./format/parse.ts"
import { NAME, NAME_RULE } from "./format/schema.ts"
import { type DryRun, dryRun, sampleSchema } from "./run/dry-run.ts"
import { type Catalog, type Entry, openCatalog } from "./store/catalog.ts"
import { type Change, checkWrite, type Files, planDelete, planSwitch, planWrite, type Target } from "./store/changes.ts"
import { filesIn, findMisplaced } from "./store/scan.ts"
import { type Summary, summarise } from "./store/summary.ts"

export type { Change, DryRun, Files, Summary }
export { ManifestError }

/** A manifest as an object, or as the text of its file. */
export type Draft = JsonObject | string

export interface Detail extends Summary {
  /** The file as parsed, if it is JSON. */
  manifest?: JsonObject
  text?: string
  files: string[]
}

/** A project's manifests, as used by the tool, the CLI and the HTTP API. Methods throw a `ManifestError` on bad input. */
export interface Manifests {
  list(): Summary[]
  /** Lists the manifests whose name or file contains every word of `query`. */
  search(query: string): Summary[]
  read(name: string): Detail
  /** Throws unless the draft could be written. */
  check(name: string, draft: Draft, files?: Files): void
  /** Dry-runs `{ hook, facts }`, or that as JSON text, on a stored manifest or on a draft. */
  test(name: string, sample: object | string, draft?: Draft): Promise<DryRun>
  /** Without a draft, only `files` change. */
  planWrite(name: string, draft: Draft | undefined, files?: Files): Change
  /** `body` is the text of a manifest, or of `{ manifest, files }`. */
  planUpload(name: string, body: string): Change
  planSwitch(name: string, enabled: boolean): Change
  planDelete(name: string): Change
}

export const draftSchema = z.union([z.record(z.string(), z.unknown()), z.string()])
export const filesSchema = z.record(z.string(), z.string().nullable())
const uploadSchema = z.strictObject({ manifest: draftSchema, files: filesSchema.optional() })

const textOf = (draft: Draft): string => (typeof draft === "string" ? draft : `${JSON.stringify(draft, null, 2)}\n`)

/** Runs `parse` on a caller's input, and turns any error into a `ManifestError` with the code `invalid`. */
function parseInput<Value>(parse: () => Value): Value {
  try {
    return parse()
  } catch (error) {
    throw new ManifestError("invalid", messageOf(error))
  }
}

export function openManifests(place: Place, catalog: Catalog = openCatalog(place)): Manifests {
  function targetOf(name: string): Target {
    if (!NAME.test(name))
      throw new ManifestError("invalid", `${JSON.stringify(name.slice(0, 80))} is not a valid name: ${NAME_RULE}`)
    const entry = catalog.current().entries.findLast((found) => found.name === name)
    const root = place.worktree === "/" ? catalog.roots.at(-1) : catalog.roots[0]
    if (!root) throw new ManifestError("invalid", "OPENCODE_DISABLE_PROJECT_CONFIG is set, so there are no manifests.")
    return { place, catalog, entry, folder: entry?.folder ?? join(root, name) }
  }

  function existing(name: string): Target & { entry: Entry } {
    const { entry, ...target } = targetOf(name)
    if (entry) return { ...target, entry }
    const names = catalog.current().entries.map((found) => found.name)
    throw new ManifestError("unknown", `There is no manifest "${name}"; ${hint(name, names)}`)
  }

  function summaries(keep: (entry: Entry) => boolean): Summary[] {
    const snapshot = catalog.current()
    const misplaced = catalog.roots.flatMap(findMisplaced).map((found) => ({ ...found, rules: [], tools: [] }))
    return [...snapshot.entries, ...misplaced].filter(keep).map((entry) => summarise(entry, snapshot))
  }

  return {
    list: () => summaries(() => true),
    search(query) {
      const words = query.toLowerCase().split(/\s+/)
      return summaries(({ name, text }) => words.every((word) => `${name} ${text ?? ""}`.toLowerCase().includes(word)))
    },
    read(name) {
      const { entry, folder } = existing(name)
      return { ...summarise(entry, catalog.current()), manifest: entry.data, text: entry.text, files: filesIn(folder) }
    },
    check: (name, draft, files) => void checkWrite(targetOf(name), textOf(draft), files),
    async test(name, sample, draft) {
      const { manifest, errors } = draft ? parseManifest(textOf(draft), targetOf(name).folder) : existing(name).entry
      if (!manifest) throw invalid(errors)
      const data = parseInput(() => (typeof sample === "string" ? parseDocument("the sample", sample).data : sample))
      return dryRun(
        manifest,
        parseInput(() => parseSettings(sampleSchema, data, () => "the sample")),
        place.directory,
      )
    },
    planWrite: (name, draft, files) =>
      planWrite(targetOf(name), textOf(draft ?? existing(name).entry.text ?? ""), files),
    planUpload(name, body) {
      const target = targetOf(name)
      const { data } = parseInput(() => parseDocument("the body", body))
      if (!isObject(data.manifest) && typeof data.manifest !== "string") return planWrite(target, body)
      const { manifest, files } = parseInput(() => parseSettings(uploadSchema, data, () => "the body"))
      return planWrite(target, textOf(manifest), files)
    },
    planSwitch: (name, enabled) => planSwitch(existing(name), enabled),
    planDelete: (name) => planDelete(existing(name)),
  }
}

import { chmodSync, existsSync, readFileSync, rmSync, statSync } from "node:fs"
import { basename, join, sep } from "node:path"
import { permittedFiles, runContext } from "@agent-perks/builtin"
import { editDocument, type Place, readText } from "@agent-perks/config"
import { type Env, folders, realTarget, withLock, writeAtomic } from "@agent-perks/system"
import { invalid, ManifestError } from "../errors.ts"
import { FILE, type Manifest, parseManifest } from "../format/parse.ts"
import type { Catalog, Entry } from "./catalog.ts"
import { type ActiveRules, consentRisks, runsCommands } from "./risks.ts"
import { filesIn } from "./scan.ts"

const RESOURCE = /^(?:scripts|reference)(?:\/\w[\w.-]{0,99}){1,8}$/
const MAX_RESOURCE_BYTES = 1024 * 1024
const EXCERPT_LENGTH = 1000
const NOTHING: ActiveRules = { rules: [], tools: [] }

/** Paths under `scripts/` or `reference/`, and their text. `null` deletes one. */
export type Files = Record<string, string | null>

/** A change that has been checked and not yet made. */
export interface Change {
  creates: boolean
  /** The parts of the change that need the user's consent when the agent requests it. */
  risks: string[]
  apply(): Promise<void>
}

export interface Target {
  place: Place
  catalog: Catalog
  folder: string
  /** The manifest that is in `folder` now, if any. */
  entry: Entry | undefined
}

function refuseIfUnattended(env: Env): void {
  if (runContext(env).unattended)
    throw new ManifestError(
      "unattended",
      "Manifests cannot be changed in an unattended run. Do not retry; say what is needed.",
    )
}

function changeOf({ place, catalog, folder, entry }: Target, risks: string[], work: () => void): Change {
  const read = (): string | undefined => readText(join(folder, FILE), true)
  const planned = read()
  return {
    creates: !entry,
    risks,
    async apply() {
      refuseIfUnattended(place.env)
      await withLock(join(folders(place.env).state, "manifests", "write.lock"), () => {
        // The user consented to a change from `planned`, so the file must still have that content.
        if (read() !== planned)
          throw new ManifestError("conflict", `${FILE} has changed meanwhile. Read it, and try again.`)
        work()
      })
      catalog.invalidate()
      catalog.current()
      await catalog.saveGuards()
    },
  }
}

function checkResource(folder: string, path: string, text: string | null): string[] {
  if (!RESOURCE.test(path))
    return [`files: "${path}" must be under scripts/ or reference/, named with letters, digits, _, . and -`]
  const target = realTarget(join(folder, path))
  if (!target.startsWith(realTarget(folder) + sep))
    return [`files: a link takes "${path}" out of the manifest's folder`]
  if (existsSync(target) && statSync(target).isDirectory()) return [`files: "${path}" is a folder`]
  return Buffer.byteLength(text ?? "") > MAX_RESOURCE_BYTES
    ? [`files: "${path}" is over ${MAX_RESOURCE_BYTES} bytes`]
    : []
}

function takenTools({ catalog, folder }: Target, { tools }: ActiveRules): string[] {
  const others = catalog.current().entries.flatMap((entry) => (entry.folder === folder ? [] : entry.tools))
  return others
    .filter((other) => tools.some(({ id }) => id === other.id))
    .map(({ id, manifest }) => `tools.${id}: the manifest ${manifest} has a tool of this name; choose another`)
}

/** Parses `text` as the target's new manifest, or throws a `ManifestError` that lists every problem. */
export function checkWrite(target: Target, text: string, files: Files = {}): Manifest {
  const { manifest, errors } = parseManifest(text, target.folder)
  const problems = [
    ...errors,
    ...(manifest?.source.enabled ? takenTools(target, manifest) : []),
    ...Object.entries(files).flatMap(([path, content]) => checkResource(target.folder, path, content)),
  ]
  if (!manifest || problems.length > 0) throw invalid(problems)
  return manifest
}

function writeResource(file: string, text: string | null, executable: boolean): void {
  if (text === null) rmSync(file, { force: true })
  else writeAtomic(file, text, 0o644)
  if (text !== null && executable) chmodSync(file, 0o755)
}

/** Adds excerpts of the `reference/` files that the risks mention, because those may have been written without consent. */
function withNamedFiles(folder: string, risks: string[], replaced: Files = {}): string[] {
  const named = filesIn(folder, "reference").filter(
    (path) =>
      !(path in replaced) && existsSync(join(folder, path)) && risks.some((risk) => risk.includes(basename(path))),
  )
  const excerpts = named.map((path) => {
    const text = readFileSync(join(folder, path), "utf8").trimEnd()
    const unseen = text.length - EXCERPT_LENGTH
    return `${path} holds: ${text.slice(0, EXCERPT_LENGTH)}${unseen > 0 ? ` (and ${unseen} characters NOT SHOWN)` : ""}`
  })
  return [...risks, ...excerpts]
}

export function planWrite(target: Target, text: string, files: Files = {}): Change {
  const { folder, entry } = target
  const manifest = checkWrite(target, text, files)
  const isScript = (path: string): boolean =>
    realTarget(join(folder, path)).startsWith(join(realTarget(folder), "scripts", sep))
  // A command can run a file from anywhere in the folder.
  const code = Object.entries(files).filter(
    ([path, content]) =>
      (isScript(path) || runsCommands(manifest)) && (readText(join(folder, path), true) ?? null) !== content,
  )
  const risks = [
    ...consentRisks(entry ?? NOTHING, manifest.source.enabled ? manifest : NOTHING),
    ...code.map(([path, content]) => (content === null ? `delete ${path}` : `write ${path}: ${content.trimEnd()}`)),
  ]
  return changeOf(target, withNamedFiles(folder, risks, Object.fromEntries(code)), () => {
    // Scripts are written first, so that a rule never refers to one that does not exist yet.
    for (const [path, content] of Object.entries(files)) writeResource(join(folder, path), content, isScript(path))
    permittedFiles.add(realTarget(join(folder, FILE)))
    writeAtomic(join(folder, FILE), text, 0o644)
  })
}

export function planSwitch(target: Target & { entry: Entry }, enabled: boolean): Change {
  const { folder, entry } = target
  if (!entry.manifest) throw invalid(entry.errors)
  const after = enabled ? entry.manifest : NOTHING
  const taken = takenTools(target, after)
  if (taken.length > 0) throw invalid(taken)
  return changeOf(target, withNamedFiles(folder, consentRisks(entry, after)), () =>
    editDocument(join(folder, FILE), ["enabled"], enabled),
  )
}

export function planDelete(target: Target & { entry: Entry }): Change {
  const { folder, entry } = target
  const files = filesIn(folder)
  const risks = [...consentRisks(entry, NOTHING), ...(files.length > 0 ? [`delete ${files.join(", ")}`] : [])]
  return changeOf(target, risks, () => rmSync(folder, { recursive: true, force: true }))
}

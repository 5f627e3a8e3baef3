// The files that a workspace needs and that git does not bring: installed dependencies, env files and settings.

import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  utimesSync,
} from "node:fs"
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import { BUILTINS, CONFIG_NAMES, type PerksConfig } from "@agent-perks/config"
import { ancestors, entriesOf, isWithin, realTarget } from "@agent-perks/system"
import type { Checkout, Status } from "./checkout.ts"
import type { CloneRequest } from "./clone.ts"
import { relocate } from "./relocate.ts"
import { isUnder } from "./trees.ts"

const DEPENDENCIES = ["node_modules", "vendor", "bower_components", "Pods", ".yarn", ".pnp.cjs", ".pnp.loader.mjs"]
/** Folders of generated code. A build's output is not among them, since an old one could let a check pass on broken source. */
const GENERATED = /^(_*generated_*|gen|\.nuxt|\.svelte-kit|\.astro|.+\.egg-info)$/
const SOURCE_FILE = /\.([cm]?tsx?|[cm]?js|pyi?|so|go|rs|java|kt|rb|php|dart|swift|cs|[ch](pp)?)$/
const ENV_FILE = /^(\.env([._-].+|rc)?|.+\.env|\.dev\.vars|\.npmrc)$/i
const INSTRUCTIONS = ["AGENTS.md", "CLAUDE.md"]
const SETTINGS = [...CONFIG_NAMES, ...INSTRUCTIONS, ...BUILTINS.flatMap(({ protects = [] }) => protects)]
const INCLUDE_FILE = ".worktreeinclude"

export const isEnvFile = (path: string): boolean => ENV_FILE.test(basename(path))

/** The plugins and `{file:…}` targets in the checkout that the settings name, from its root. */
function namedBySettings({ listings, referencedFiles }: PerksConfig, root: string): string[] {
  const plugins = listings.flatMap((listing) => (listing.kind === "path" ? listing.path : []))
  return [...referencedFiles(), ...plugins]
    .map((path) => join(realTarget(dirname(path)), basename(path)))
    .filter((path) => path !== root && isWithin(path, root) && existsSync(path))
    .map((path) => relative(root, path).replaceAll("\\", "/"))
}

/** The instructions that the settings name by a path such as `../rules.md`. OpenCode would skip them in a clone without a word. */
export const instructionsOutside = ({ layers, directory }: PerksConfig, root: string): string[] =>
  layers
    .flatMap(({ data }) => data.instructions ?? [])
    .filter((path): path is string => typeof path === "string" && !isAbsolute(path))
    .filter((path) => !isWithin(resolve(realTarget(directory), path), root))

async function namedByIncludeFile({ root, git }: Checkout): Promise<string[]> {
  if (!existsSync(join(root, INCLUDE_FILE))) return []
  if (/\r(?!\n)|\0/.test(readFileSync(join(root, INCLUDE_FILE), "utf8")))
    throw new Error(`git cannot read ${INCLUDE_FILE}, which is in UTF-16 or ends its lines with carriage returns alone`)
  const listing = ["ls-files", "-z", "--others", "--ignored", "--directory", `--exclude-from=${INCLUDE_FILE}`]
  return entriesOf(await git(listing)).map((path) => path.replace(/\/$/, ""))
}

/** The `wanted` files that the user has made, changed or deleted since the commit `base`. */
async function changedSince(
  { root, git, head }: Checkout,
  base: string,
  uncommitted: string[],
  isWanted: (path: string) => boolean,
): Promise<string[]> {
  const committed = entriesOf(await git(["diff-tree", "-r", "-z", "--name-only", "--no-renames", base, head]))
  const changed: string[] = []
  // `base` may hold uncommitted work, so a file that differs from HEAD can still be as it was.
  for (const path of new Set([...committed, ...uncommitted].filter(isWanted))) {
    const before = await git(["rev-parse", "--verify", "--quiet", `${base}:${path}`], { accept: [1] })
    const now = existsSync(join(root, path)) ? await git(["hash-object", "--", path], { accept: [128] }) : ""
    if (now !== before) changed.push(path)
  }
  return changed
}

/** Whether a path that git ignores is installed or generated code. Git may list a folder's entries in place of the folder. */
export function isNeededCode(root: string, path: string, clean: boolean): boolean {
  const has = (...names: string[]): boolean => existsSync(join(root, ...names))
  if (path.split("/").some((name) => DEPENDENCIES.includes(name) || GENERATED.test(name))) return true
  // A Python environment may have any name.
  if ([path, dirname(path)].some((top) => has(top, "pyvenv.cfg") || has(top, "conda-meta"))) return true
  const isBuilt =
    /(^|\/)(dist|build|out|target|coverage)\//.test(path) ||
    (/\.[cm]?js$/.test(path) && ["ts", "tsx"].some((ending) => has(path.replace(/js$/, ending))))
  // Such a file may also be a `local_settings.py` with passwords, which a stranger's delivery must not get unasked.
  return !clean && SOURCE_FILE.test(path) && !isBuilt
}

/**
 * The paths to copy, from the root. A workspace that starts from a `clean` commit, or from an `earlier` run's branch, also gets
 * the settings as they are now, so that a guard which has been switched on since then holds in it.
 */
export async function pathsToCopy(
  checkout: Checkout,
  { ignored, changed }: Status,
  config: PerksConfig,
  { start, clean, earlier }: Pick<CloneRequest, "start" | "clean" | "earlier">,
): Promise<string[]> {
  const named = namedBySettings(config, checkout.root)
  const isSetting = (path: string): boolean =>
    path.split("/").some((name) => SETTINGS.includes(name)) || named.some((other) => isUnder(path, other))
  // What is copied is no part of the change, and an agent may well be at work on the instructions.
  const isConfig = (path: string): boolean => isSetting(path) && !INSTRUCTIONS.includes(basename(path))
  const included = await namedByIncludeFile(checkout)
  const wanted = new Set([
    ...ignored.filter((path) => isSetting(path) || isEnvFile(path) || isNeededCode(checkout.root, path, clean)),
    ...[...named, ...included].filter((path) => ignored.some((folder) => isUnder(path, folder))),
    ...(clean ? await changedSince(checkout, start.commit, changed, isSetting) : []),
    ...(earlier ? await changedSince(checkout, earlier.change.base, changed, isConfig) : []),
  ])
  return [...wanted].filter((path) => !ancestors(dirname(path)).some((folder) => wanted.has(folder)))
}

const NEVER_NEEDED = /(^|\/)(__pycache__|coverage|tmp|\.[^/]+)(\/|$)|\.(log|py[co]|tsbuildinfo)$/

/** What git ignores and a clone lacks, as far as a build might need it. */
export function leftOut(ignored: string[], copied: string[]): string[] {
  const present = new Set(copied)
  return ignored.filter((path) => !present.has(path) && !NEVER_NEEDED.test(path))
}

export interface Mirror {
  from: string
  to: string
  /** When the last copy into this folder began and ended. A file that has changed on neither side since then is left alone. */
  last?: { began: number; ended: number }
}

/** What a copy of a link holds. One that leads into `from` is turned to lead into `to`, and any other still leads where it did. */
function linkFor(source: string, { from, to }: Mirror): string {
  const link = readlinkSync(source)
  const place = resolve(dirname(source), link)
  if (!isWithin(place, from)) return place
  return isAbsolute(link) ? to + place.slice(from.length) : link
}

/** Makes a path in `to` the same as in `from`. Links stay links. */
export async function mirror(path: string, roots: Mirror): Promise<void> {
  const { from, to, last } = roots
  const folders: string[] = []

  function copyEntry(entry: string): void {
    const [source, target] = [from + entry, to + entry]
    const [wanted, found] = [lstatSync(source, { throwIfNoEntry: false }), lstatSync(target, { throwIfNoEntry: false })]
    const isUntouched = last && wanted && found && wanted.ctimeMs < last.began && found.ctimeMs <= last.ended
    if (
      isUntouched &&
      wanted.isFile() &&
      found.isFile() &&
      wanted.size === found.size &&
      Math.abs(wanted.mtimeMs - found.mtimeMs) < 1
    )
      return
    const staysFolder = wanted?.isDirectory() && found?.isDirectory()
    if (found && !staysFolder) rmSync(target, { recursive: true, force: true })
    if (wanted?.isDirectory()) {
      if (!staysFolder) mkdirSync(target)
      // An earlier run may have changed the mode, and the copy has to be able to write here.
      if (found?.mode !== wanted.mode) chmodSync(target, wanted.mode | 0o700)
      folders.push(entry)
    } else if (wanted?.isSymbolicLink()) {
      symlinkSync(linkFor(source, roots), target)
    } else if (wanted?.isFile()) {
      // A hard link would let an edit in the workspace change the user's file.
      copyFileSync(source, target, constants.COPYFILE_FICLONE)
      utimesSync(target, wanted.atimeMs / 1000, wanted.mtimeMs / 1000)
      relocate(target, from, to)
    }
  }

  mkdirSync(dirname(join(to, path)), { recursive: true })
  copyEntry(`/${path}`)
  for (let folder = folders.pop(); folder !== undefined; folder = folders.pop()) {
    for (const name of new Set([...readdirSync(from + folder), ...readdirSync(to + folder)]))
      copyEntry(`${folder}/${name}`)
    // The gateway takes webhooks in this same process.
    await nextTurn()
  }
}

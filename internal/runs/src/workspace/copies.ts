// The files that a workspace needs and that git does not bring: installed dependencies, env files and settings.

import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  utimesSync,
} from "node:fs"
import { basename, dirname, join, relative } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import { BUILTINS, CONFIG_NAMES, type PerksConfig, resolvePath } from "@agent-perks/config"
import { isWithin, realTarget } from "@agent-perks/system"
import type { Checkout, Status } from "./checkout.ts"
import { entriesOf } from "./git.ts"

const DEPENDENCIES = ["node_modules", "vendor", "bower_components", "Pods", ".yarn", ".pnp.cjs", ".pnp.loader.mjs"]
const ENV_FILE = /^(\.env([._-].+|rc)?|.+\.env|\.dev\.vars|\.npmrc)$/i
const SETTINGS = [...CONFIG_NAMES, "AGENTS.md", "CLAUDE.md", ...BUILTINS.flatMap(({ protects = [] }) => protects)]
const INCLUDE_FILE = ".worktreeinclude"

/** The plugins and `{file:…}` targets in the checkout that the settings name, from its root. */
function namedBySettings({ layers, listings, env }: PerksConfig, root: string): string[] {
  const files = layers.flatMap(({ text, base }) =>
    [...text.matchAll(/\{file:([^}]+)\}/g)].map(([, path = ""]) => resolvePath(path, base, env)),
  )
  const plugins = listings.flatMap((listing) => (listing.kind === "path" ? listing.path : []))
  return [...files, ...plugins]
    .map((path) => join(realTarget(dirname(path)), basename(path)))
    .filter((path) => path !== root && isWithin(path, root) && existsSync(path))
    .map((path) => relative(root, path).replaceAll("\\", "/"))
}

/**
 * The paths to copy, from the root. For a workspace that starts from a `clean` commit, settings that have not been committed
 * are among them.
 */
export async function pathsToCopy(
  checkout: Checkout,
  { ignored, changed }: Status,
  config: PerksConfig,
  clean: boolean,
): Promise<string[]> {
  const { root, git } = checkout
  const isUnder = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`)
  const named = namedBySettings(config, root)
  const isSetting = (path: string): boolean =>
    path.split("/").some((name) => SETTINGS.includes(name)) || named.some((other) => isUnder(path, other))
  const listing = ["ls-files", "-z", "--others", "--ignored", "--directory", `--exclude-from=${INCLUDE_FILE}`]
  const included = existsSync(join(root, INCLUDE_FILE))
    ? entriesOf(await git(listing)).map((path) => path.replace(/\/$/, ""))
    : []
  const wanted = new Set([
    ...ignored.filter(
      (path) => isSetting(path) || DEPENDENCIES.includes(basename(path)) || ENV_FILE.test(basename(path)),
    ),
    ...[...named, ...included].filter((path) => ignored.some((folder) => isUnder(path, folder))),
    ...(clean ? changed.filter(isSetting) : []),
  ])
  return [...wanted].filter((path) => ![...wanted].some((other) => path.startsWith(`${other}/`)))
}

export interface Mirror {
  from: string
  to: string
  /** When the last copy into this folder began and ended. A file that has changed on neither side since then is left alone. */
  last?: { began: number; ended: number }
}

/** Makes a path in `to` the same as in `from`. Links stay links, and one that leads into `from` is turned to lead into `to`. */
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
      folders.push(entry)
    } else if (wanted?.isSymbolicLink()) {
      const link = readlinkSync(source)
      symlinkSync(isWithin(link, from) ? to + link.slice(from.length) : link, target)
    } else if (wanted?.isFile()) {
      // A hard link would let an edit in the workspace change the user's file.
      copyFileSync(source, target, constants.COPYFILE_FICLONE)
      utimesSync(target, wanted.atimeMs / 1000, wanted.mtimeMs / 1000)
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

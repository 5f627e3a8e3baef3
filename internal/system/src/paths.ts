import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs"
import { basename, dirname, join, parse, resolve, sep } from "node:path"

/** As many links as Linux follows in one path. */
const MAX_LINKS = 40

function readLink(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined
  } catch {
    // The path leads through a file, or through a folder that we may not read.
    return undefined
  }
}

/** The system's own spelling of the part of a path that exists, which undoes short names and other letter case. */
function systemSpelling(path: string): string {
  if (existsSync(path)) return realpathSync.native(path)
  return dirname(path) === path ? path : join(systemSpelling(dirname(path)), basename(path))
}

/**
 * Where a write to an absolute path would land. Like the system, and unlike `resolve`, it follows each link before it
 * applies a later `..`. Unlike `realpath`, it also works for a file, a folder or a link's target that does not exist yet.
 */
export function realTarget(path: string): string {
  let links = 0
  function walk(from: string, rest: string): string {
    const { root } = parse(rest)
    let current = root ? resolve(from, root) : from
    for (const name of rest.slice(root.length).split(sep === "/" ? "/" : /[\\/]/)) {
      const link = readLink(join(current, name))
      if (link && ++links > MAX_LINKS) throw new Error(`${path} leads through too many links`)
      current = link ? walk(current, link) : join(current, name)
    }
    return current
  }
  return systemSpelling(walk(sep, path))
}

/**
 * A path in the form for comparing it. macOS ignores letter case, Unicode variants such as "ſ" for "s", and invisible
 * characters. Windows ignores dots and spaces at the end of a name, and a stream such as `::$DATA` after it.
 */
export function foldPath(path: string): string {
  return path
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .toUpperCase()
    .toLowerCase()
    .replace(/(?<=[^\\/. ])(?:[. ]+|::\$\w+)(?=[\\/]|$)/g, "")
}

/** Replaces each mention of a folder in a text. A longer name that begins or ends with the folder's path is left alone. */
export function replaceFolder(text: string, folder: string, replacement: string): string {
  const name = folder.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
  return text.replace(
    new RegExp(`(?<![\\p{L}\\d_.~-])${name}(?![\\p{L}\\d_-]|\\.[\\p{L}\\d])`, "gu"),
    () => replacement,
  )
}

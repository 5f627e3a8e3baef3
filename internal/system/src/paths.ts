import { existsSync, readlinkSync, realpathSync } from "node:fs"
import { join, parse, resolve, sep } from "node:path"

/** As many links as Linux follows in one path. */
const MAX_LINKS = 40

function readLink(path: string): string | undefined {
  try {
    return readlinkSync(path)
  } catch {
    // The path is not a link, or does not exist yet.
    return undefined
  }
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
      const next = link ? walk(current, link) : join(current, name)
      // The system's own spelling of a name that exists undoes short names and other letter case.
      current = existsSync(next) ? realpathSync.native(next) : next
    }
    return current
  }
  return walk(sep, path)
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

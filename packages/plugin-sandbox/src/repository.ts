// Where a project's git keeps its files.

import { existsSync, readFileSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { readText } from "@agent-perks/config"
import { isWithin, listFolder, realTarget } from "@agent-perks/system"

/** A file that git keeps a path in. */
function pathIn(file: string): string | undefined {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined
  const path = readFileSync(file, "utf8").replace(/^gitdir: /, "")
  return realTarget(resolve(dirname(file), path.trim()))
}

/** The repository's own folders. There are two in a linked work tree. */
export function gitFoldersOf(root: string): string[] {
  const own = pathIn(join(root, ".git")) ?? realTarget(join(root, ".git"))
  return [own, pathIn(join(own, "commondir")) ?? []].flat().filter((folder) => existsSync(join(folder, "HEAD")))
}

/** The git folders of the submodules under a git folder. A submodule's name may have slashes in it. */
export function submoduleFolders(gitFolder: string): string[] {
  const under = (folder: string): string[] =>
    listFolder(folder)
      .map((name) => join(folder, name))
      .filter((path) => realTarget(path) === path)
      .flatMap((path) => (existsSync(join(path, "HEAD")) ? [path, ...submoduleFolders(path)] : under(path)))
  return under(join(gitFolder, "modules"))
}

export const ALTERNATES = join("objects", "info", "alternates")

function lendersTo(objects: string): string[] {
  const lines = (readText(join(objects, "..", ALTERNATES), true) ?? "").split("\n").filter(Boolean)
  return lines
    .map((line) =>
      realTarget(resolve(objects, line.startsWith('"') ? line.slice(1, -1).replace(/\\(.)/g, "$1") : line)),
    )
    .filter((folder) => existsSync(folder))
}

/** A list of folders from which git borrows objects, with all the folders that it leads to. */
export interface Borrowing {
  file: string
  lenders: string[]
}

/** A command can make a submodule's list, so that one counts only as far as it leads into the user's checkout. */
export function borrowings(gitFolders: string[], checkout?: string): Borrowing[] {
  const trusted = checkout ? [checkout, ...gitFoldersOf(checkout)] : []
  const isTrusted = (lender: string): boolean =>
    lender.endsWith("/objects") && trusted.some((top) => isWithin(lender, top))
  return [...gitFolders, ...gitFolders.flatMap(submoduleFolders)].flatMap((folder) => {
    const lenders = new Set(
      lendersTo(join(folder, "objects")).filter((lender) => gitFolders.includes(folder) || isTrusted(lender)),
    )
    for (const lender of lenders) for (const next of lendersTo(lender)) lenders.add(next)
    return lenders.size > 0 ? { file: join(folder, ALTERNATES), lenders: [...lenders] } : []
  })
}

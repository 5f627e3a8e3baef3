// Where the file system ignores letter case, as macOS's does, git overlooks a file that was renamed by case alone: the old name
// still leads to it.

import { join } from "node:path"
import { entriesOf, foldPath, type Git, listFolder } from "@agent-perks/system"

/** The paths of `commit`, folded, that it spells in more than one way. Such a disk can hold only one of them. */
async function twinsIn(git: Git, commit: string): Promise<Set<string>> {
  const seen = new Set<string>()
  const paths = entriesOf(await git(["ls-tree", "-r", "-t", "-z", "--name-only", commit])).map(foldPath)
  return new Set(paths.filter((path) => seen.size === seen.add(path).size))
}

/** Gives each entry of git's index the letter case that its file has in `tree`, which began as `commit`. */
export async function followCaseRenames(git: Git, tree: string, commit: string): Promise<void> {
  if ((await git(["config", "--type=bool", "core.ignorecase"], { accept: [1] })) !== "true") return
  const twins = await twinsIn(git, commit)
  const listings = new Map<string, Set<string>>()
  function nameOnDisk(folder: string, name: string): string {
    // macOS may list an accented name in another Unicode form than git's, which is no rename.
    const names = listings.get(folder) ?? new Set(listFolder(join(tree, folder)).map((found) => found.normalize()))
    listings.set(folder, names)
    if (names.has(name.normalize()) || twins.has(foldPath(folder + name))) return name
    const folded = name.normalize().toLowerCase()
    return [...names].find((found) => found.toLowerCase() === folded) ?? name
  }

  let stdin = ""
  for (const [, mode, blob, path = ""] of (await git(["ls-files", "-z", "--stage"])).matchAll(
    /(\d+) (\w+) \d\t([^\0]+)/g,
  )) {
    const onDisk = path
      .split("/")
      .reduce((folder, name) => `${folder}${nameOnDisk(folder, name)}/`, "")
      .slice(0, -1)
    if (onDisk !== path) stdin += `0 ${blob}\t${path}\0${mode} ${blob}\t${onDisk}\0`
  }
  if (stdin) await git(["update-index", "--add", "--replace", "-z", "--index-info"], { stdin })
}

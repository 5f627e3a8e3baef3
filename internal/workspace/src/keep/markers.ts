// Turns each conflict of a merge into markers that a person or an agent can read. Git writes none for a deleted or renamed file.

import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { entriesOf, type Git } from "@agent-perks/system"
import { withFilter } from "../filters.ts"
import { type Conflict, type Merge, pathsIn } from "../merge.ts"
import { changedEntries, type Entry, writeEntries } from "../trees.ts"
import { writeNewFiles } from "./swap.ts"

const OURS = "checkout"

export interface Marked {
  tree: string
  /** The files that have markers. */
  marked: string[]
  /** The conflicts that can have none, as in a binary file or a link. Our side stands there, if it has the file. */
  unmarked: string[]
}

/** `text` is read as Latin-1, which keeps every byte. */
function withMarkers(
  text: string,
  { ours, theirs }: Conflict,
  sides: Merge["sides"],
  label: string,
): string | undefined {
  if (text.includes("\0")) return undefined
  if (text.includes(sides[0])) return text.replaceAll(sides[0], OURS).replaceAll(sides[1], label)
  if (ours && theirs) return undefined
  const end = text.includes("\r\n") ? "\r\n" : "\n"
  const body = text === "" || text.endsWith("\n") ? text : text + end
  const gone = " (deleted or moved)"
  return ours
    ? `<<<<<<< ${OURS}${end}${body}=======${end}>>>>>>> ${label}${gone}${end}`
    : `<<<<<<< ${OURS}${gone}${end}=======${end}${body}>>>>>>> ${label}${end}`
}

/** The tree of a merge, in which `label` names their side. It writes to the folder `scratch`. */
export async function markConflicts(git: Git, merge: Merge, label: string, scratch: string): Promise<Marked> {
  const { merged, conflicts, sides } = merge
  if (conflicts.length === 0) return { tree: merged, marked: [], unmarked: [] }
  const differing = new Map((await changedEntries(git, sides[0], merged)).map((entry) => [entry.path, entry.after]))
  const filtered = await withFilter({ git }, pathsIn(conflicts))
  const present = conflicts.flatMap((conflict) => {
    const after = differing.has(conflict.path) ? differing.get(conflict.path) : conflict.ours
    return after ? { conflict, path: conflict.path, after } : []
  })
  const texts = present.filter(({ path, after }) => after.mode.startsWith("100") && !filtered.includes(path))
  const folder = join(scratch, crypto.randomUUID())
  await writeNewFiles(git, texts, folder)

  const result: Marked = { tree: "", marked: [], unmarked: [] }
  const entries: Entry[] = []
  for (const entry of present) {
    const { conflict, path, after } = entry
    const file = join(folder, path)
    const text = texts.includes(entry) ? withMarkers(readFileSync(file, "latin1"), conflict, sides, label) : undefined
    if (text) writeFileSync(file, text, "latin1")
    const blob = text && (await git(["hash-object", "-w", `--path=${path}`, "--", file]))
    // Where a file is in the way of a folder, git names it after its side.
    const name = path.replace(sides[0], OURS).replace(sides[1], label.replace(/\W+/g, "-"))
    if (name !== path) entries.push({ path, before: after })
    entries.push({ path: name, after: blob ? { ...after, blob } : (conflict.ours ?? after) })
    result[blob ? "marked" : "unmarked"].push(name)
  }
  const env = { GIT_INDEX_FILE: `${folder}-tree` }
  await git(["read-tree", merged], { env })
  await writeEntries(git, entries, "after", env)
  return { ...result, tree: await git(["write-tree"], { env }) }
}

/** The files to which a change adds the markers of a rebase that nobody has settled. */
export async function markedFiles(git: Git, base: string, tip: string): Promise<string[]> {
  const flags = ["-r", "-z", "--name-only", "--diff-filter=AM", "-G^>>>>>>> perks/[a-z0-9]+"]
  const touched = entriesOf(await git(["diff-tree", ...flags, base, tip]))
  if (touched.length === 0) return []
  const places = touched.map((path) => `:(top,literal)${path}`)
  const found = await git(["grep", "-z", "-l", "-E", "^>>>>>>> perks/[a-z0-9]+", tip, "--", ...places], { accept: [1] })
  return entriesOf(found).map((name) => name.slice(tip.length + 1))
}

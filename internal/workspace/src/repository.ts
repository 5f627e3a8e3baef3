// The `.git` of a workspace. It borrows the checkout's objects, and can write to none of them.

import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { configEntry, entriesOf, fileSize, listFolder } from "@agent-perks/system"
import type { Checkout } from "./checkout.ts"

/** The files of a `.git` that only Perks decides, by their path in it. */
export type Skeleton = Record<string, string>

/** How files are stored, who commits, and where the remotes are. Anything that names a program to run is left out. */
const COPIED_SETTINGS =
  "^(core\\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)|extensions\\.objectformat|user\\.(name|email)|(remote|submodule)\\..*\\.(url|pushurl|fetch|promisor|partialclonefilter)|extensions\\.partialclone|core\\.sparsecheckout(cone)?)$"

/** Whatever the user's settings are, git has to notice each file that was touched, and to log where HEAD has been. */
const OWN_SETTINGS = ["core.repositoryformatversion\n1", "commit.gpgsign\nfalse", "gc.auto\n0"].concat(
  "core.trustctime\ntrue",
  "core.checkStat\ndefault",
  "core.ignoreStat\nfalse",
  "core.logAllRefUpdates\ntrue",
)

/** A remote's address may hold a token, as in `https://TOKEN@github.com/…`, and the agent can read the clone's settings. */
const withoutLogin = (entry: string): string => entry.replace(/(https?:\/\/)[^/\s]*@/gi, "$1")

/** A path as a line of an ignore file, which matches that path alone. */
export const ignoreLine = (path: string): string => `/${path.replace(/[\\*?[ ]/g, "\\$&")}`

/** Git ignores the `copied` paths in the workspace, even if the agent changes `.gitignore`. */
export async function skeletonOf({ git, root, common, indexFile }: Checkout, copied: string[]): Promise<Skeleton> {
  const read = (name: string, folder = common): string =>
    existsSync(resolve(folder, name)) ? readFileSync(resolve(folder, name), "utf8") : ""
  const [listed, excludesFile] = await Promise.all([
    git(["config", "-z", "--get-regexp", COPIED_SETTINGS], { accept: [1] }),
    git(["config", "--type=path", "core.excludesFile"], { accept: [1] }),
  ])
  // The sandbox may hide the file that this setting names, so the clone gets its lines in its place.
  const settings = [...entriesOf(listed).map(withoutLogin), ...(excludesFile ? ["core.excludesFile\n/dev/null"] : [])]
  // A partial clone lacks the files that its sparse checkout leaves out. Any other has them all, and so has its workspace.
  const isPartial = settings.some((entry) => /^(remote\..*\.promisor|extensions\.partialclone)\n/.test(entry))
  const wanted = settings.filter((entry) => isPartial || !entry.startsWith("core.sparse"))
  return {
    config: [...OWN_SETTINGS, ...wanted].map(configEntry).join(""),
    ...(isPartial && { "info/sparse-checkout": read("info/sparse-checkout", dirname(indexFile)) }),
    "objects/info/alternates": `${join(common, "objects")}\n`,
    "info/exclude": [
      excludesFile && read(excludesFile, root),
      read("info/exclude"),
      ...copied.map(ignoreLine),
      "",
    ].join("\n"),
    // A filter such as Git LFS would keep a file's content in this `.git`, and only a pointer would come back.
    "info/attributes": `${read("info/attributes")}\n* -filter\n`,
    ...(read("shallow") && { shallow: read("shallow") }),
  }
}

export function writeFiles(gitFolder: string, files: Skeleton): void {
  mkdirSync(join(gitFolder, "refs"), { recursive: true })
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(gitFolder, name)), { recursive: true })
    writeFileSync(join(gitFolder, name), text)
  }
}

/** The checkout's branches and tags, as the text of `packed-refs`. */
export async function refsOf({ git }: Checkout): Promise<string> {
  const refs = await git([
    "for-each-ref",
    "--format=%(objectname) %(refname)",
    "refs/heads",
    "refs/tags",
    "refs/remotes",
  ])
  return refs.replace(/^\S+ refs\/heads\/perks\/.*\n?/gm, "").replace(/(?<=[^\n])$/, "\n")
}

/** Each remote's `HEAD`, by which scripts find the default branch. `packed-refs` can hold it only as a plain ref. */
export async function remoteHeadsOf({ git }: Checkout): Promise<Skeleton> {
  const listing = await git(["for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD"])
  return Object.fromEntries(
    [...listing.matchAll(/^(\S+) (\S+)$/gm)].map(([, name, target]) => [name, `ref: ${target}\n`]),
  )
}

const remove = (path: string): void => rmSync(path, { recursive: true, force: true })

/** Through a link, git would read or write outside the clone, and it would wait for ever on a FIFO. A lock is a dead git's. */
function removeAllButFiles(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeAllButFiles(join(folder, entry.name))
    else if (!entry.isFile() || entry.name.endsWith(".lock")) remove(join(folder, entry.name))
  }
}

/**
 * Leaves nothing of the agent's `.git` but objects and refs, which are only data. Its settings and hooks could otherwise make
 * the git that we run there start a program. Its logs and its list of work trees are moved to the folder `traces`.
 */
export function disarm(gitFolder: string, traces: string, skeleton: Skeleton, head: string): void {
  const kept: Record<string, "isDirectory" | "isFile"> = {
    objects: "isDirectory",
    refs: "isDirectory",
    HEAD: "isFile",
    "packed-refs": "isFile",
  }
  if (!lstatSync(gitFolder, { throwIfNoEntry: false })?.isDirectory()) remove(gitFolder)
  else removeAllButFiles(gitFolder)
  mkdirSync(traces, { recursive: true })
  for (const name of ["logs", "worktrees"])
    if (existsSync(join(gitFolder, name)) && !existsSync(join(traces, name)))
      renameSync(join(gitFolder, name), join(traces, name))
  for (const name of listFolder(gitFolder)) {
    const kind = Object.hasOwn(kept, name) && kept[name]
    if (!kind || !lstatSync(join(gitFolder, name))[kind]()) remove(join(gitFolder, name))
  }
  remove(join(gitFolder, "objects", "info"))
  writeFiles(gitFolder, { ...skeleton, ...(fileSize(join(gitFolder, "HEAD")) === 0 && { HEAD: `${head}\n` }) })
}

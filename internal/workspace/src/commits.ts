// Turns all that an agent has left in its clone into commits. Each step can be repeated after a kill.

import { existsSync, lstatSync, readFileSync, rmSync } from "node:fs"
import { basename, dirname, join, relative, resolve } from "node:path"
import { CONFIG_NAMES } from "@agent-perks/config"
import { type Env, entriesOf, type Git, isWithin, listFolder, realTarget } from "@agent-perks/system"
import { branchOf } from "./branches.ts"
import { requireCheckout } from "./checkout.ts"
import { holdsFiltered, noticeFiltered, storeFiltered } from "./filters.ts"
import { copyStart, gitInClone, pathsOf } from "./folder.ts"
import type { Ready } from "./record.ts"
import { disarm, ignoreLine, writeFiles } from "./repository.ts"
import { followCaseRenames } from "./spelling.ts"
import { changedEntries, commitTree, forkOf, gitlinksOf, isSubmodule, type Links, stageLinks } from "./trees.ts"

export interface CollectOptions {
  /** Whether an edit of a settings file was made by the program that ran the agent, and so is no work of the agent's. */
  isHostEdit(path: string, before: string, after: string): boolean
  /** Keeps the commit that the run started from, for its verification and a second try. Another call has to follow. */
  keepsStart?: boolean
}

const textOf = (file: string): string => (existsSync(file) ? readFileSync(file, "utf8") : "")

const commitAt = (git: Git, name: string): Promise<string> =>
  git(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`], { accept: [1] })

/**
 * Git converts a file whenever it reads it anew, so one that was committed with CRLF before it got the attribute `text` comes out
 * changed. This takes back each staged file that still has the very bytes that `head` holds.
 */
async function undoConversions(git: Git, tree: string, head: string): Promise<void> {
  const edited = (await changedEntries(git, head, await git(["write-tree"]))).filter(
    ({ path, before, after }) =>
      before?.mode.startsWith("100") &&
      after?.mode.startsWith("100") &&
      !/[\r\n]/.test(path) &&
      lstatSync(join(tree, path), { throwIfNoEntry: false })?.isFile(),
  )
  if (edited.length === 0) return
  const paths = edited.map(({ path }) => `./${path}\n`).join("")
  const blobs = (await git(["hash-object", "--no-filters", "--stdin-paths"], { stdin: paths })).split("\n")
  const stdin = edited
    .flatMap(({ path, before, after }, at) =>
      blobs[at] === before?.blob ? `${after?.mode} ${blobs[at]}\t${path}\0` : [],
    )
    .join("")
  if (stdin) await git(["update-index", "-z", "--index-info"], { stdin })
}

/**
 * Records the files of `tree` in git's index, and returns their tree. The `copied` files count as they are in `commit`, from which
 * the work began. `head` is the last commit that it has made.
 */
export async function stageAll(
  git: Git,
  copied: string[],
  commit: string,
  tree: string,
  head: string = commit,
): Promise<string> {
  await followCaseRenames(git, tree, commit)
  // Git would record only a link to a repository that lies inside the clone, and would obey that repository's settings.
  for (let nested = ["/"]; nested.length > 0; ) {
    nested = entriesOf(await git(["ls-files", "-z", "--others", "--exclude-standard"])).filter((path) =>
      path.endsWith("/"),
    )
    for (const folder of nested) rmSync(join(tree, folder, ".git"), { recursive: true })
  }
  // To tell whether a submodule has changed, git would run in it, and obey its settings.
  const places = [":/", ...(await gitlinksOf(git)).map(({ path }) => `:(top,exclude,literal)${path}`)]
  const fromInput = ["--pathspec-from-file=-", "--pathspec-file-nul"]
  await git(["add", "--all", "--sparse", ...fromInput], { stdin: places.map((place) => `${place}\0`).join("") })
  await undoConversions(git, tree, head)
  const stdin = copied.map((path) => `:(top,literal)${path}\0`).join("")
  if (stdin) await git(["reset", "--quiet", ...fromInput, commit], { stdin })
  return git(["write-tree"])
}

/** Perks' index does not know the files that the agent has committed, and `git add` would skip those that git ignores. */
async function trackCommitted(git: Git, start: string, head: string): Promise<void> {
  const stdin = (await changedEntries(git, start, head))
    .filter((entry) => !isSubmodule(entry))
    .flatMap(({ path, before, after }) => (!before && after ? `${after.mode} ${after.blob}\t${path}\0` : []))
    .join("")
  if (stdin) await git(["update-index", "--add", "--replace", "-z", "--index-info"], { stdin })
}

/** The tree `files` without the host's own edits to settings files. */
async function withoutHostEdits(git: Git, start: string, files: string, options: CollectOptions): Promise<string> {
  let result = files
  for (const { path, before, after } of await changedEntries(git, start, files)) {
    if (!before || !after || !CONFIG_NAMES.includes(basename(path))) continue
    const read = (blob: string): Promise<string> => git(["cat-file", "blob", blob])
    if (!options.isHostEdit(path, await read(before.blob), await read(after.blob))) continue
    await git(["reset", "--quiet", start, "--", `:(top,literal)${path}`])
    result = await git(["write-tree"])
  }
  return result
}

/** The commits that only a log knows: each stash, and each detached HEAD that the agent has moved away from. */
function loggedCommits(logs: string): string[] {
  const stashes = textOf(join(logs, "refs", "stash")).matchAll(/^\w+ ([\da-f]{40,64}) /gm)
  const detached = textOf(join(logs, "HEAD")).matchAll(/\tcheckout: moving from ([\da-f]{40,64}) to /g)
  return [...stashes, ...detached].map(([, commit = ""]) => commit)
}

/** The work trees that the agent has added with `git worktree`. */
function addedWorktrees(traces: string, gitFolder: string): { path: string; head: string; logs: string }[] {
  return listFolder(join(traces, "worktrees")).flatMap((name) => {
    const folder = join(traces, "worktrees", name)
    if (!existsSync(join(folder, "gitdir"))) return []
    const path = realTarget(dirname(resolve(gitFolder, "worktrees", name, textOf(join(folder, "gitdir")).trim())))
    return { path, head: textOf(join(folder, "HEAD")).replace("ref:", "").trim(), logs: join(folder, "logs") }
  })
}

/** The tips of the agent's other branches, and of the `loose` commits, as far as `tip` and the user lack them. Newest first. */
async function sideCommits(
  git: Git,
  { refs, start, continues }: Ready,
  tip: string,
  loose: string[],
): Promise<string[]> {
  const listing = await git([
    "for-each-ref",
    "--format=%(objectname)",
    `--no-merged=${tip}`,
    "refs/heads",
    "refs/stash",
  ])
  const branches = listing.split("\n").filter((commit) => commit && !refs.includes(commit))
  if (branches.length + loose.length === 0) return []
  const known = [tip, ...(continues ? [] : [start]), ...(refs.match(/^\w+/gm) ?? [])]
  const stdin = [...branches, ...loose, ...known.map((commit) => `^${commit}`), ""].join("\n")
  const lines = (await git(["rev-list", "--ignore-missing", "--parents", "--stdin"], { stdin })).split("\n")
  const parents = new Set(lines.flatMap((line) => line.split(" ").slice(1)))
  return lines
    .map((line) => line.split(" ")[0] ?? "")
    .filter((commit) => branches.includes(commit) || (loose.includes(commit) && !parents.has(commit)))
}

/** The commits to bring back. The first holds the files as the agent left them, and there is none if nothing has changed. */
export async function commitsOf(
  env: Env,
  workspace: Ready,
  links: Links,
  options: CollectOptions,
): Promise<{ commits: string[]; warnings: string[] }> {
  const { run, start, skeleton, copied, message } = workspace
  const { folder, tree, gitFolder, index, traces } = pathsOf(env, workspace)
  const git = gitInClone(env, workspace)
  async function commitOn(head: string, files: string): Promise<string> {
    return files === (await git(["rev-parse", `${head}^{tree}`])) ? head : commitTree(git, files, head, message)
  }
  disarm(gitFolder, traces, skeleton, start)
  copyStart(env, run, gitFolder)
  const worktrees = addedWorktrees(traces, gitFolder)
  const inner = worktrees.flatMap(({ path }) => (isWithin(path, tree) ? `${ignoreLine(relative(tree, path))}\n` : []))
  writeFiles(gitFolder, { "info/exclude": skeleton["info/exclude"] + inner.join("") })

  const head = (await commitAt(git, "HEAD")) || start
  const filtering = workspace.hasFilters && (await requireCheckout(workspace.root, env))
  const isInTheClear = async (commit: string): Promise<boolean> =>
    Boolean(
      filtering && (await holdsFiltered(filtering, git, commit, [start, ...(workspace.refs.match(/^\w+/gm) ?? [])])),
    )
  async function stage(): Promise<string> {
    await stageLinks(git, links)
    if (head !== start) await trackCommitted(git, start, head)
    if (filtering) await noticeFiltered(filtering, git, tree, workspace.readyAt)
    const staged = await withoutHostEdits(git, start, await stageAll(git, copied, start, tree, head), options)
    return filtering ? storeFiltered(filtering, git, tree, start, staged) : staged
  }
  rmSync(`${index}.lock`, { force: true })
  // A power cut can leave the index unreadable. It only saves time, so a second try makes it anew.
  const files = await stage().catch(() => git(["read-tree", start]).then(stage))
  // If the agent's own commits hold a filtered file in the clear, one commit takes their place.
  const tip = await commitOn((await isInTheClear(head)) ? start : head, files)

  const [loose, warnings] = [loggedCommits(join(traces, "logs")), [] as string[]]
  for (const { path, head: name, logs } of worktrees) {
    const commit = await commitAt(git, name)
    loose.push(...loggedCommits(logs), ...(commit ? [commit] : []))
    if (listFolder(path).length === 0) continue
    // The agent has written this path, so a folder outside its own could be any folder of the user's.
    if (!commit || !isWithin(path, join(folder, "clone"))) {
      warnings.push(`It also made the work tree ${path}. What it left uncommitted there has not come back.`)
      continue
    }
    const there = gitInClone(env, workspace, { tree: path, index: join(traces, crypto.randomUUID()) })
    await there(["read-tree", commit])
    loose.push(await commitOn(commit, await stageAll(there, copied, commit, path)))
  }
  // An agent that has merely gone over to another of the user's branches has changed nothing. One that has reset its own
  // branch to the base has taken back the earlier work.
  const isTakenBack = tip === workspace.base && tip === (await commitAt(git, `refs/heads/${branchOf(run)}`))
  const isUnchanged =
    files === (await git(["rev-parse", `${start}^{tree}`])) ||
    (!isTakenBack && workspace.refs.includes(tip) && (await forkOf(git, start, tip)) !== start)
  const commits = isUnchanged ? [] : [tip]
  for (const commit of await sideCommits(git, workspace, tip, loose)) {
    if (!(await isInTheClear(commit))) commits.push(commit)
    else if (commit !== head)
      warnings.push(
        "It also left a branch or stash that holds a file of Git LFS or git-crypt in the clear. That has not come back.",
      )
  }
  return { commits, warnings }
}

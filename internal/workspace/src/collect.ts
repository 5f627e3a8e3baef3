// Brings an agent's work from its clone into the user's repository, as a branch.

import { statSync } from "node:fs"
import { basename, join } from "node:path"
import { CONFIG_NAMES } from "@agent-perks/config"
import { type Change, type Ledger, updateDetails } from "@agent-perks/ledger"
import { type Env, entriesOf, type Git, gitIn, messageOf, withLock } from "@agent-perks/system"
import { editedEnvFiles } from "./copies.ts"
import { pathsOf, readWorkspace, retireFolder, saveWorkspace, type Workspace, workspacesFolder } from "./folder.ts"
import { branchOf, gitInClone, stageAll } from "./prepare.ts"
import { disarm } from "./repository.ts"
import { commitTree } from "./trees.ts"

export interface CollectOptions {
  /** Whether an edit of a settings file was made by the program that ran the agent, and so is no work of the agent's. */
  isHostEdit(path: string, before: string, after: string): boolean
}

const LISTED_FILES = 100
const LOCK_WAIT_MS = 3_600_000

/** The newest commit that both have in their history. It is empty if there is none. */
const forkOf = (git: Git, one: string, other: string): Promise<string> =>
  git(["merge-base", one, other], { accept: [1] })

/** The commits on the agent's other branches and in its stash that `tip` does not have, newest first. */
async function sideCommits(git: Git, { refs, start, continues }: Workspace, tip: string): Promise<string[]> {
  const listing = [
    "for-each-ref",
    "--sort=-committerdate",
    "--format=%(objectname)",
    `--no-merged=${tip}`,
    "refs/heads",
    "refs/stash",
    "refs/stashes",
  ]
  const isUsers = (commit: string): boolean => refs.includes(commit) || (commit === start && !continues)
  return [...new Set((await git(listing)).split("\n"))].filter((commit) => commit && !isUsers(commit))
}

/** Perks' index does not know the files that the agent has committed, and `git add` would skip those that git ignores. */
async function trackCommitted(git: Git, start: string, head: string): Promise<void> {
  const added = await git(["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", "--diff-filter=A", start, head])
  // A link to a nested repository has the mode 160000, and is left out.
  const entries = [...added.matchAll(/:0+ (1[02]\d+) 0+ (\w+) A\0([^\0]+)\0/g)]
  const stdin = entries.map(([, mode, blob, path]) => `${mode} ${blob}\t${path}\0`).join("")
  if (stdin) await git(["update-index", "--add", "--replace", "-z", "--index-info"], { stdin })
}

/** The tree `files` without the host's own edits to settings files. */
async function withoutHostEdits(
  git: Git,
  start: string,
  files: string,
  { isHostEdit }: CollectOptions,
): Promise<string> {
  const changed = entriesOf(await git(["diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", start, files]))
  let result = files
  for (const path of changed.filter((path) => CONFIG_NAMES.includes(basename(path)))) {
    const textIn = (tree: string): Promise<string> => git(["cat-file", "blob", `${tree}:${path}`])
    if (!isHostEdit(path, await textIn(start), await textIn(files))) continue
    await git(["reset", "--quiet", start, "--", `:(top,literal)${path}`])
    result = await git(["write-tree"])
  }
  return result
}

/** The commits to bring back. The first holds the files as the agent left them, and there is none if nothing has changed. */
async function commitsOf(
  git: Git,
  workspace: Workspace,
  tree: string,
  start: string,
  options: CollectOptions,
): Promise<string[]> {
  disarm(join(tree, ".git"), workspace.skeleton, start)
  const head = (await git(["rev-parse", "--verify", "--quiet", "HEAD^{commit}"], { accept: [1] })) || start
  if (head !== start) await trackCommitted(git, start, head)
  const files = await withoutHostEdits(git, start, await stageAll(git, workspace, start, tree), options)
  const [headFiles, startFiles] = (await git(["rev-parse", `${head}^{tree}`, `${start}^{tree}`])).split("\n")
  const tip = files === headFiles ? head : await commitTree(git, files, head, workspace.message)
  // An agent that has merely gone over to another of the user's branches has changed nothing.
  const isUnchanged =
    files === startFiles || (workspace.refs.includes(tip) && (await forkOf(git, start, tip)) !== start)
  return [...(isUnchanged ? [] : [tip]), ...(await sideCommits(git, workspace, tip))]
}

async function measure(
  git: Git,
  base: string,
  tip: string,
): Promise<Pick<Change, "files" | "added" | "removed" | "paths">> {
  const rows = entriesOf(await git(["diff-tree", "-r", "-z", "--numstat", base, tip])).map(
    (row) => /^(\S+)\t(\S+)\t(.*)$/s.exec(row) ?? [],
  )
  const sum = (column: number): number => rows.reduce((total, row) => total + (Number(row[column]) || 0), 0)
  return {
    files: rows.length,
    added: sum(1),
    removed: sum(2),
    paths: rows.slice(0, LISTED_FILES).map((row) => row[3] ?? ""),
  }
}

/**
 * What a change is counted from. If the agent has started afresh from an older commit, counting from `base` would make it undo
 * the user's own work. If it has only rewritten history, as an amend does, that work is still there, and `base` is nearer.
 */
async function nearestBase(git: Git, base: string, tip: string): Promise<string> {
  const fork = await forkOf(git, base, tip)
  if (!fork || fork === base || fork === tip) return base
  const sizes = await Promise.all([fork, base].map((from) => measure(git, from, tip)))
  const [fromFork = 0, fromBase = 0] = sizes.map(({ files, added, removed }) => files + added + removed)
  return fromFork < fromBase ? fork : base
}

async function bringBack(ledger: Ledger, workspace: Workspace, options: CollectOptions): Promise<void> {
  const { run, root, start, continues } = workspace
  if (!workspace.base || !start) return
  const { tree } = pathsOf(ledger.env, workspace)
  const [clone, checkout] = [gitInClone(ledger.env, workspace), gitIn(root, ledger.env)]
  const found = await commitsOf(clone, workspace, tree, start, options)
  // A run that continues another takes its change over, even if it has added nothing.
  const commits = found.length === 0 && continues ? [start] : found
  const [tip] = commits
  if (!tip) return
  const base = await nearestBase(clone, workspace.base, tip)
  const branches = commits.map((_, index) => branchOf(index === 0 ? run : `${run}-${index + 1}`))
  // The base needs a ref too, since the agent may have left it out of the branch's history.
  const refs = [
    ...branches.map((branch, index) => [commits[index], `refs/heads/${branch}`]),
    [base, `refs/perks/base/${run}`],
  ]
  await clone(["update-ref", "--stdin"], {
    stdin: refs.map(([commit], index) => `update refs/collected/${index} ${commit}\n`).join(""),
  })
  const refspecs = refs.map(([, name], index) => `+refs/collected/${index}:${name}`)
  const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"]
  await checkout(["-c", "protocol.file.allow=always", "fetch", ...flags, join(tree, ".git"), ...refspecs])

  const change: Change = {
    branch: branchOf(run),
    base,
    others: branches.slice(1),
    ...(await measure(checkout, base, tip)),
  }
  updateDetails(ledger, run, { change })
  if (!continues || continues === run) return
  updateDetails(ledger, continues, { settled: `continued by ${run}` })
  // Git refuses this if the user has that branch checked out, and it then stays.
  await checkout(["branch", "--delete", "--force", branchOf(continues)]).catch(() => {})
  await checkout(["update-ref", "-d", `refs/perks/base/${continues}`])
}

/** An env file stays off the branch, which would store its secrets in git. The user has to know if the work relies on an edit there. */
function lostEdits(env: Env, workspace: Workspace): string | undefined {
  const { folder, tree } = pathsOf(env, workspace)
  // This file was last saved when the workspace was ready.
  const edited = editedEnvFiles(tree, workspace.copied, statSync(join(folder, "workspace.json")).mtimeMs)
  return edited.length > 0
    ? `It also changed ${edited.join(", ")}. Git ignores that, so the edit has not come back.`
    : undefined
}

/**
 * Saves the work in a workspace whose OpenCode has ended, notes it in the run's row, and gives the folder up. If that fails, the
 * folder stays, and this returns a warning that says where.
 */
export function collectWorkspace(
  ledger: Ledger,
  { name, run }: Pick<Workspace, "name" | "run">,
  options: CollectOptions,
  isDue = (): boolean => true,
): Promise<string | undefined> {
  const { env } = ledger
  async function collect(): Promise<string | undefined> {
    const workspace = readWorkspace(env, name)
    if (workspace?.run !== run || !isDue()) return undefined
    if (workspace.failure) return workspace.failure
    try {
      await bringBack(ledger, workspace, options)
    } catch (error) {
      const failure = `The work could not be put on a branch, and is still in ${pathsOf(env, workspace).tree}: ${messageOf(error)}`
      saveWorkspace(env, { ...workspace, failure })
      updateDetails(ledger, run, { stranded: failure })
      return failure
    }
    const warning = lostEdits(env, workspace)
    await retireFolder(env, workspace)
    return warning
  }
  return withLock(join(workspacesFolder(env), "collect.lock"), collect, LOCK_WAIT_MS).catch(messageOf)
}

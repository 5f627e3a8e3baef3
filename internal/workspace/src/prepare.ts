import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { runConfined } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import type { Change } from "@agent-perks/ledger"
import {
  type Env,
  entriesOf,
  findWorktree,
  type Git,
  gitIn,
  isWithin,
  realTarget,
  shellArgv,
  withoutGitLocation,
} from "@agent-perks/system"
import { type Checkout, snapshot, statusOf } from "./checkout.ts"
import { mirror, pathsToCopy } from "./copies.ts"
import { createFolder, despiteReadOnly, pathsOf, saveWorkspace, type Workspace, workspacesFolder } from "./folder.ts"
import { ignoreLine, refsOf, skeletonOf, writeFiles } from "./repository.ts"
import { commitTree } from "./trees.ts"

export interface WorkspaceRequest extends Pick<Workspace, "run" | "name" | "message"> {
  config: PerksConfig
  env: Env
  /** Whether to leave out the checkout's uncommitted work. */
  clean: boolean
  /** An earlier run whose change has been neither kept nor discarded, and that this one builds on. */
  earlier?: { run: string; change: Change }
  signal: AbortSignal
}

export interface ReadyWorkspace {
  /** The project's folder in the clone. */
  directory: string
  /** Whether its first commit holds uncommitted work of the user's. */
  hasUncommitted: boolean
  warnings: string[]
}

const SETUP_TIMEOUT_MS = 2 ** 31 - 1

export const branchOf = (run: string): string => `perks/${run}`

/** Runs git in a clone, with the index that Perks keeps for it. */
export function gitInClone(env: Env, workspace: Workspace): Git {
  const { tree, index } = pathsOf(env, workspace)
  return gitIn(tree, env, { env: { GIT_DIR: join(tree, ".git"), GIT_WORK_TREE: tree, GIT_INDEX_FILE: index } })
}

async function whyUnsupported({ root, git }: Checkout, env: Env): Promise<string | undefined> {
  if (isWithin(workspacesFolder(env), root))
    return `the repository at ${root} holds the folder of the workspaces itself`
  const entries = await git(["ls-files", "-z", "--stage"])
  const submodule = /(?:^|\0)160000 [^\t]+\t([^\0]+)/.exec(entries)?.[1]
  if (submodule) return `${submodule} is a submodule`
  for (const [, file = ""] of entries.matchAll(/\t((?:[^\0]*\/)?\.gitattributes)(?=\0)/g)) {
    const filter =
      existsSync(join(root, file)) && /^[^#\n]*\sfilter=(\S+)/m.exec(readFileSync(join(root, file), "utf8"))?.[1]
    if (filter) return `${file} stores files through ${filter === "lfs" ? "Git LFS" : `the filter ${filter}`}`
  }
  return undefined
}

async function runSetup({ config, env, signal }: WorkspaceRequest, cwd: string, checkout: string): Promise<boolean> {
  // Most projects have no such section, and importing zod would slow every run.
  const { setup } = config.origin(["workspace"])
    ? config.section("workspace", (await import("./settings.ts")).settingsSchema)
    : {}
  if (!setup) return false
  // These stay the checkout's settings, which no earlier agent can have changed.
  const inClone = { ...config, directory: cwd, worktree: findWorktree(cwd) }
  const options = {
    cwd,
    checkout,
    env: withoutGitLocation(env),
    signal,
    timeoutMs: SETUP_TIMEOUT_MS,
    maxBytes: 2000,
    keep: "end",
  } as const
  const { exitCode, stdout, stderr } = await runConfined(inClone, shellArgv(setup), options)
  if (exitCode !== 0) throw new Error(`workspace.setup failed with exit code ${exitCode}: ${stdout}${stderr}`.trim())
  return true
}

/** Records the clone's files in Perks' index, and returns their tree. The copied files count as they are in `commit`. */
export async function stageAll(git: Git, { copied }: Workspace, commit: string, tree: string): Promise<string> {
  // Git would record only a link to a repository that lies inside the clone, and would obey that repository's settings.
  for (let nested = ["/"]; nested.length > 0; ) {
    nested = entriesOf(await git(["ls-files", "-z", "--others", "--exclude-standard"])).filter((path) =>
      path.endsWith("/"),
    )
    for (const folder of nested) rmSync(join(tree, folder, ".git"), { recursive: true })
  }
  await git(["add", "--all"])
  const stdin = copied.map((path) => `:(top,literal)${path}\0`).join("")
  if (stdin) await git(["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", commit], { stdin })
  return git(["write-tree"])
}

/** The commit that a new clone starts from. */
async function startingPoint(
  checkout: Checkout,
  workspace: Workspace,
  request: WorkspaceRequest,
  changed: string[],
): Promise<string> {
  const { git, head } = checkout
  if (request.earlier) return git(["rev-parse", "--verify", `refs/heads/${request.earlier.change.branch}`])
  if (request.clean || changed.length === 0) return head
  const { folder, tree } = pathsOf(request.env, workspace)
  // The new objects go into the clone, so that a run which changes nothing leaves nothing in the user's repository.
  const scratch = { GIT_INDEX_FILE: join(folder, "snapshot"), GIT_OBJECT_DIRECTORY: join(tree, ".git", "objects") }
  const files = await snapshot(checkout, changed, scratch)
  return commitTree(gitInClone(request.env, workspace), files, head, "Uncommitted work in the checkout")
}

/** Deletes what an earlier run has left beside the files of `commit` and the `copied` paths. */
async function removeLeftovers(git: Git, tree: string, commit: string, copied: string[]): Promise<void> {
  const cleaning = git(["clean", "-ffdxq", ...copied.flatMap((path) => ["-e", ignoreLine(path)])])
  const [tracked] = await Promise.all([git(["ls-tree", "-r", "-d", "-z", "--name-only", commit]), cleaning])
  for (const name of readdirSync(dirname(tree)))
    if (name !== basename(tree)) rmSync(join(tree, "..", name), { recursive: true })
  // In a folder that it tracks, git overlooks a `.git`, a FIFO and a socket.
  for (const folder of ["", ...entriesOf(tracked)].filter((path) => existsSync(join(tree, path))))
    for (const entry of readdirSync(join(tree, folder), { withFileTypes: true }))
      if (entry.isFIFO() || entry.isSocket() || (folder && entry.name === ".git"))
        rmSync(join(tree, folder, entry.name), { recursive: true })
}

/** The file system's own clock, by which files are dated. */
function fileTime(env: Env, workspace: Workspace): number {
  saveWorkspace(env, workspace)
  return statSync(join(pathsOf(env, workspace).folder, "workspace.json")).mtimeMs
}

/** Gives a run a clone of its own. Whatever happens next, `collectWorkspace` has to follow. */
export async function prepareWorkspace(checkout: Checkout, request: WorkspaceRequest): Promise<ReadyWorkspace> {
  const { run, name, message, config, env, earlier, signal } = request
  const [unsupported, status, refs] = await Promise.all([
    whyUnsupported(checkout, env),
    statusOf(checkout),
    refsOf(checkout),
  ])
  if (unsupported) throw new Error(unsupported)
  if (refs.includes(" refs/heads/perks\n"))
    throw new Error(`a branch is named perks, so git could not make ${branchOf(run)}. Rename that branch`)
  const { root, prefix } = checkout
  const copied = await pathsToCopy(checkout, status, config, request)
  const skeleton = await skeletonOf(checkout, copied)
  const workspace: Workspace = {
    version: 1,
    run,
    name,
    root,
    project: config.directory,
    continues: earlier?.run,
    skeleton,
    refs,
    copied,
    message,
  }
  createFolder(env, workspace)

  const { tree, index } = pathsOf(env, workspace)
  const [git, gitFolder, branch] = [gitInClone(env, workspace), join(tree, ".git"), `refs/heads/${branchOf(run)}`]
  rmSync(gitFolder, { recursive: true, force: true })
  writeFiles(gitFolder, { ...skeleton, HEAD: `ref: ${branch}\n`, "packed-refs": refs })
  const first = await startingPoint(checkout, workspace, request, status.changed)
  // In a folder that an earlier run has used, these two change only what differs.
  const wasUsed = existsSync(index)
  await despiteReadOnly(dirname(tree), async () => {
    await git(["read-tree", "--reset", "-u", first])
    if (wasUsed) await removeLeftovers(git, tree, first, copied)
  })

  // An earlier run may have put a link where a folder was. A copy through it would overwrite whatever it leads to.
  const leadsOut = (folder: string): boolean => !isWithin(realTarget(join(tree, folder)), tree)
  if (leadsOut(prefix)) throw new Error(`${prefix} leads out of the workspace`)
  const skipped = copied.filter((path) => leadsOut(dirname(path)))

  const began = fileTime(env, workspace)
  for (const path of copied)
    if (!skipped.includes(path)) await mirror(path, { from: root, to: tree, last: workspace.lastCopy })
  workspace.lastCopy = { began, ended: fileTime(env, workspace) }
  signal.throwIfAborted()

  const directory = join(tree, prefix)
  if (status.ignored.some((path) => isWithin(join(root, prefix), join(root, path))))
    throw new Error(`git ignores ${prefix}`)
  mkdirSync(directory, { recursive: true })
  function pointAt(commit: string): void {
    writeFiles(gitFolder, { [branch]: `${commit}\n` })
    // With a later date, the index would hide an edit that is made within the same second and keeps the size.
    cpSync(index, join(gitFolder, "index"), { preserveTimestamps: true })
  }
  pointAt(first)
  let start = first
  if (await runSetup(request, directory, root)) {
    // What the command has changed is not the agent's doing.
    const files = await stageAll(git, workspace, first, tree)
    if (files !== (await git(["rev-parse", `${first}^{tree}`])))
      start = await commitTree(git, files, first, "Set up the workspace")
    pointAt(start)
  }
  saveWorkspace(env, { ...workspace, start, base: earlier?.change.base ?? start })
  const warnings = [
    ...status.nested.map((path) => `${path} is a repository of its own, so the workspace does not have it.`),
    ...skipped.map((path) => `${path} was not copied, since its folder is a link out of the workspace.`),
  ]
  return { directory, hasUncommitted: !earlier && first !== checkout.head, warnings }
}

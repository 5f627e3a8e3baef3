import {
  chmodSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs"
import { basename, dirname, join } from "node:path"
import { runConfined, showsCloneAtCheckout } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import { type Change, type Ledger, openLedger, updateDetails } from "@agent-perks/ledger"
import {
  type Env,
  entriesOf,
  findWorktree,
  type Git,
  isWithin,
  realTarget,
  shellArgv,
  withoutGitLocation,
} from "@agent-perks/system"
import { branchOf } from "./branches.ts"
import { type Checkout, requireCheckout, type Survey, surveyOf } from "./checkout.ts"
import { stageAll } from "./commits.ts"
import { leftOut, mirror, pathsToCopy } from "./copies.ts"
import { showFiltered } from "./filters.ts"
import { copyStart, createFolder, gitInClone, holdFolder, pathsOf, removeFolder } from "./folder.ts"
import { isNameKnown, ownWorkspaces, type Preparing, type Ready, readWorkspace, saveWorkspace } from "./record.ts"
import { outsideEditableInstall } from "./relocate.ts"
import { ignoreLine, refsOf, skeletonOf, writeFiles } from "./repository.ts"
import type { Start } from "./start.ts"
import { fillSubmodules, type Submodule, type SubmoduleRequest, surveySubmodules } from "./submodules.ts"
import { commitTree } from "./trees.ts"

export interface WorkspaceRequest extends Pick<Ready, "run" | "message"> {
  start: Start
  /** The folder that is wanted. If it is taken, the workspace gets another. */
  name: string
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
  /** What git ignores and the clone lacks, as far as a build might need it. */
  leftOut: string[]
  warnings: string[]
}

const SETUP_TIMEOUT_MS = 2 ** 31 - 1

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

/** Undoes what an earlier run has left beside the files of `commit` and the `copied` paths. It throws if it cannot. */
async function removeLeftovers(git: Git, tree: string, commit: string, copied: string[]): Promise<void> {
  const cleaning = git(["clean", "-ffdxq", ...copied.flatMap((path) => ["-e", ignoreLine(path)])])
  const [tracked] = await Promise.all([git(["ls-tree", "-r", "-d", "-z", "--name-only", commit]), cleaning])
  for (const name of readdirSync(dirname(tree)))
    if (name !== basename(tree)) rmSync(join(tree, "..", name), { recursive: true })
  // Git overlooks the mode of a folder that it tracks, and a `.git`, a FIFO or a socket in it.
  const { mode } = statSync(join(tree, ".git"))
  for (const folder of ["", ...entriesOf(tracked)].map((path) => join(tree, path))) {
    const found = lstatSync(folder)
    if (!found.isDirectory()) throw new Error(`${folder} is no folder`)
    if (found.mode !== mode) chmodSync(folder, mode)
    for (const entry of readdirSync(folder, { withFileTypes: true }))
      if (entry.isFIFO() || entry.isSocket() || (folder !== tree && entry.name === ".git"))
        rmSync(join(folder, entry.name), { recursive: true })
  }
}

/** The file system's own clock, by which files are dated. */
function fileTime(folder: string): number {
  writeFileSync(join(folder, "clock"), "now")
  return statSync(join(folder, "clock")).mtimeMs
}

/** With a later date, an index would hide an edit that is made within the same second and keeps the size. */
const copyIndex = (from: string, to: string): void => cpSync(from, to, { preserveTimestamps: true })

/** An earlier run may have put a link where a folder was. A write through it would overwrite whatever it leads to. */
const leadsOut = (tree: string, folder: string): boolean => !isWithin(realTarget(join(tree, folder)), tree)

/** Gives a folder the files of `commit` and the `copied` paths. In one that `wasUsed`, it changes only what differs. */
async function fill(
  env: Env,
  workspace: Preparing & Pick<Ready, "skeleton" | "refs" | "copied">,
  {
    checkout,
    survey,
    commit,
    ...request
  }: { checkout: Checkout; survey: Survey; commit: string } & Omit<SubmoduleRequest, "copied">,
  wasUsed: boolean,
): Promise<Submodule[]> {
  const { run, root, skeleton, refs, copied } = workspace
  const { folder, tree, gitFolder, index, pristine, lastCopy, traces } = pathsOf(env, workspace)
  if (wasUsed && (!existsSync(pristine) || realTarget(tree) !== tree)) throw new Error("the spare clone is damaged")
  const last = wasUsed ? JSON.parse(readFileSync(lastCopy, "utf8")) : undefined
  for (const path of [gitFolder, traces]) rmSync(path, { recursive: true, force: true })
  writeFiles(gitFolder, { ...skeleton, HEAD: `ref: refs/heads/${branchOf(run)}\n`, "packed-refs": refs })
  copyStart(env, run, gitFolder)
  const git = gitInClone(env, workspace, { index: pristine })
  await git(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit])
  if (wasUsed) await removeLeftovers(git, tree, commit, copied)
  copyIndex(pristine, index)
  const own = gitInClone(env, workspace)
  if (survey.hasFilters) await showFiltered(checkout, { git: own, tree, index, gitFolder, commit }, survey.changed)
  const submodules = survey.submodules?.length ? await fillSubmodules(env, workspace, { ...request, copied }, own) : []

  const began = fileTime(folder)
  for (const path of copied) if (!leadsOut(tree, dirname(path))) await mirror(path, { from: root, to: tree, last })
  writeFileSync(lastCopy, JSON.stringify({ began, ended: fileTime(folder) }))
  return submodules
}

/** Takes a free folder's name for a run. This process holds that name until it collects the workspace, or ends. */
function claim(ledger: Ledger, wanted: Preparing): { workspace: Preparing | Ready; release(): void } {
  const { run, name } = wanted
  const isTaken = isNameKnown(ledger, name) || existsSync(pathsOf(ledger.env, wanted).folder)
  const release = !isTaken && holdFolder(ledger.env, name)
  if (!release) return claim(ledger, { ...wanted, name: `${run}-${crypto.randomUUID().slice(0, 8)}` })
  const own = { workspace: wanted, release }
  ownWorkspaces.set(run, own)
  saveWorkspace(ledger, wanted)
  updateDetails(ledger, run, { workspace: name })
  return own
}

/** Gives a run a clone of its own. Whatever happens next, `collectWorkspace` has to follow. */
export async function prepareWorkspace(ledger: Ledger, request: WorkspaceRequest): Promise<ReadyWorkspace> {
  const { run, name, message, config, env, clean, earlier, signal } = request
  const { root, prefix, head, commit } = request.start
  const stored = readWorkspace(ledger, run)
  if (stored && stored.stage !== "captured")
    throw new Error(`the work of an earlier try is still in ${pathsOf(ledger.env, stored).tree}`)
  const checkout = await requireCheckout(root, env)
  // A run that goes on from another needs to know which settings have changed by now.
  const captured = !clean && !earlier && stored?.survey
  const [survey, refs] = await Promise.all([captured || surveyOf(checkout, env), refsOf(checkout)])
  if (survey.unsupported) throw new Error(survey.unsupported)
  if (refs.includes(" refs/heads/perks\n"))
    throw new Error(`a branch is named perks, so git could not make ${branchOf(run)}. Rename that branch`)
  if (survey.ignored.some((path) => isWithin(join(root, prefix), join(root, path))))
    throw new Error(`git ignores ${prefix}`)
  const editable = !showsCloneAtCheckout(config) && (await outsideEditableInstall(root, join(root, prefix), env))
  if (editable)
    throw new Error(
      `${editable} installs your checkout into a Python outside it, so tests would run your code and not the agent's. Use a virtual environment inside the project${process.platform === "linux" ? ", or run: perks enable sandbox" : ""}`,
    )
  const users = await surveySubmodules(root, survey.submodules ?? [], env)
  const ignored = [...users]
    .flatMap(([path, user]) => user.survey.ignored.map((inner) => `${path}/${inner}`))
    .concat(survey.ignored)
  const copied = await pathsToCopy(checkout, { ...survey, ignored }, config, request)
  const skeleton = await skeletonOf(checkout, copied)
  const first = earlier ? await checkout.git(["rev-parse", "--verify", `refs/heads/${earlier.change.branch}`]) : commit

  const own = claim(ledger, { stage: "preparing", run, name, root, continues: earlier?.run })
  const workspace = { ...own.workspace, stage: "preparing", skeleton, refs, copied } as const
  const { folder, tree, gitFolder, index } = pathsOf(ledger.env, workspace)
  const wasUsed = createFolder(ledger.env, workspace)
  const content = { checkout, survey, commit: first, users, clean }
  const submodules = await fill(ledger.env, workspace, content, wasUsed).catch(async (error) => {
    if (!wasUsed) throw error
    // A spare clone only saves time. Whatever is wrong with it, a fresh one does the job.
    await removeFolder(folder)
    return fill(ledger.env, workspace, content, false)
  })
  signal.throwIfAborted()
  if (leadsOut(tree, prefix)) throw new Error(`${prefix} leads out of the workspace`)
  const skipped = copied.filter((path) => leadsOut(tree, dirname(path)))
  const directory = join(tree, prefix)
  mkdirSync(directory, { recursive: true })
  function pointAt(tip: string): void {
    writeFiles(gitFolder, { [`refs/heads/${branchOf(run)}`]: `${tip}\n` })
    copyIndex(index, join(gitFolder, "index"))
  }
  pointAt(first)
  let start = first
  if (await runSetup(request, directory, root)) {
    // What the command has changed is not the agent's doing.
    const git = gitInClone(ledger.env, workspace)
    const files = await stageAll(git, copied, first, tree)
    if (files !== (await git(["rev-parse", `${first}^{tree}`])))
      start = await commitTree(git, files, first, "Set up the workspace")
    pointAt(start)
  }
  const base = earlier?.change.base ?? start
  own.workspace = {
    ...workspace,
    stage: "ready",
    message,
    start,
    base,
    submodules,
    hasFilters: survey.hasFilters,
    readyAt: fileTime(folder),
  }
  saveWorkspace(openLedger(ledger.env), own.workspace)
  const warnings = [
    ...survey.nested.map((path) => `${path} is a repository of its own, so the workspace does not have it.`),
    ...skipped.map((path) => `${path} was not copied, since its folder is a link out of the workspace.`),
  ]
  return { directory, hasUncommitted: !earlier && commit !== head, leftOut: leftOut(ignored, copied), warnings }
}

// Gives a folder the files of a commit, and what else a project needs there. A run's workspace and a check's are made alike.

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
import { runConfined, showsCloneAtCheckout, workspaceSettings } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import type { Change } from "@agent-perks/ledger"
import {
  type Env,
  entriesOf,
  findWorktree,
  type Git,
  isWithin,
  realTarget,
  type runProcess,
  shellArgv,
  withoutGitLocation,
} from "@agent-perks/system"
import { branchOf } from "./branches.ts"
import { type Checkout, requireCheckout, type Survey, surveyOf } from "./checkout.ts"
import { mirror, pathsToCopy } from "./copies.ts"
import { showFiltered } from "./filters.ts"
import { copyStart, gitInClone, pathsOf, removeFolder } from "./folder.ts"
import type { Preparing } from "./record.ts"
import { outsideEditableInstall } from "./relocate.ts"
import { ignoreLine, refsOf, remoteHeadsOf, type Skeleton, skeletonOf, writeFiles } from "./repository.ts"
import type { Start } from "./start.ts"
import { fillSubmodules, type Submodule, type SubmoduleRequest, surveySubmodules } from "./submodules.ts"

export interface CloneRequest {
  start: Start
  /** The checkout's settings, which no agent can have changed. Their `env` is the one that commands in the clone get. */
  config: PerksConfig
  env: Env
  /** Whether to leave out the checkout's uncommitted work. */
  clean: boolean
  /** An earlier run whose change has been neither kept nor discarded, and that this one builds on. */
  earlier?: { run: string; change: Change; base: string; tip: string }
  signal: AbortSignal
}

/** All that a clone gets besides its commit. */
export interface ClonePlan extends Omit<SubmoduleRequest, "copied"> {
  checkout: Checkout
  survey: Survey
  /** What git ignores, in the submodules too. */
  ignored: string[]
  copied: string[]
  skeleton: Skeleton
  refs: string
  remoteHeads: Skeleton
}

const SETUP_TIMEOUT_MS = 2 ** 31 - 1

/** It throws if there can be no clone. `known` is a survey of the checkout that still holds. */
export async function planClone(request: CloneRequest, known?: Survey): Promise<ClonePlan> {
  const { config, env, clean } = request
  const { root, prefix } = request.start
  const checkout = await requireCheckout(root, env)
  const [survey, refs, remoteHeads] = await Promise.all([
    known ?? surveyOf(checkout, env),
    refsOf(checkout),
    remoteHeadsOf(checkout),
  ])
  if (survey.unsupported) throw new Error(survey.unsupported)
  if (refs.includes(" refs/heads/perks\n"))
    throw new Error(`a branch is named perks, so git could not make ${branchOf("<id>")}. Rename that branch`)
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
  return {
    checkout,
    survey,
    refs,
    remoteHeads,
    users,
    clean,
    ignored,
    copied,
    skeleton: await skeletonOf(checkout, copied),
  }
}

/** Undoes what an earlier run has left beside the files of `commit` and the `copied` paths. It throws if it cannot. */
async function removeLeftovers(git: Git, tree: string, commit: string, copied: string[]): Promise<void> {
  const cleaning = git(["clean", "-ffdxq", ...copied.flatMap((path) => ["-e", ignoreLine(path)])])
  const [tracked] = await Promise.all([git(["ls-tree", "-r", "-d", "-z", "--name-only", commit]), cleaning])
  for (const name of readdirSync(dirname(tree)))
    if (name !== basename(tree)) rmSync(join(tree, "..", name), { recursive: true })
  // Git overlooks the mode of a folder that it tracks, and a `.git`, a FIFO or a socket in it.
  const { mode } = statSync(join(tree, ".git"))
  const listed = new Set([tree.normalize()])
  for (const folder of ["", ...entriesOf(tracked)].map((path) => join(tree, path))) {
    // On macOS, a folder that was renamed by letter case alone is still found under its old name.
    if (!listed.has(folder.normalize())) throw new Error(`${folder} has been renamed`)
    const found = lstatSync(folder)
    if (!found.isDirectory()) throw new Error(`${folder} is no folder`)
    if (found.mode !== mode) chmodSync(folder, mode)
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (entry.isDirectory()) listed.add(join(folder, entry.name).normalize())
      if (entry.isFIFO() || entry.isSocket() || (folder !== tree && entry.name === ".git"))
        rmSync(join(folder, entry.name), { recursive: true })
    }
  }
}

/** The file system's own clock, by which files are dated. */
export function fileTime(folder: string): number {
  writeFileSync(join(folder, "clock"), "now")
  return statSync(join(folder, "clock")).mtimeMs
}

/** With a later date, an index would hide an edit that is made within the same second and keeps the size. */
const copyIndex = (from: string, to: string): void => cpSync(from, to, { preserveTimestamps: true })

/** An earlier run may have put a link where a folder was. A write through it would overwrite whatever it leads to. */
export const leadsOut = (tree: string, folder: string): boolean => !isWithin(realTarget(join(tree, folder)), tree)

async function writeClone(
  env: Env,
  workspace: Preparing,
  plan: ClonePlan,
  commit: string,
  wasUsed: boolean,
): Promise<Submodule[]> {
  const { run, root } = workspace
  const { checkout, survey, skeleton, refs, remoteHeads, copied } = plan
  const { folder, tree, gitFolder, index, pristine, lastCopy, traces } = pathsOf(env, workspace)
  if (wasUsed && (!existsSync(pristine) || realTarget(tree) !== tree)) throw new Error("the spare clone is damaged")
  const last = wasUsed ? JSON.parse(readFileSync(lastCopy, "utf8")) : undefined
  for (const path of [gitFolder, traces]) rmSync(path, { recursive: true, force: true })
  writeFiles(gitFolder, {
    ...skeleton,
    ...remoteHeads,
    HEAD: `ref: refs/heads/${branchOf(run)}\n`,
    "packed-refs": refs,
  })
  copyStart(env, run, gitFolder)
  const git = gitInClone(env, workspace, { index: pristine })
  await git(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit])
  if (wasUsed) await removeLeftovers(git, tree, commit, copied)
  copyIndex(pristine, index)
  const own = gitInClone(env, workspace)
  if (survey.hasFilters) await showFiltered(checkout, { git: own, tree, index, gitFolder, commit }, survey.changed)
  const submodules = survey.submodules?.length ? await fillSubmodules(env, workspace, plan, own) : []

  const began = fileTime(folder)
  for (const path of copied) if (!leadsOut(tree, dirname(path))) await mirror(path, { from: root, to: tree, last })
  writeFileSync(lastCopy, JSON.stringify({ began, ended: fileTime(folder) }))
  return submodules
}

/** Points the git of commands in the clone at `commit`, whose files are there. */
export function pointAt(env: Env, workspace: Preparing, commit: string): void {
  const { gitFolder, index } = pathsOf(env, workspace)
  writeFiles(gitFolder, { [`refs/heads/${branchOf(workspace.run)}`]: `${commit}\n` })
  copyIndex(index, join(gitFolder, "index"))
}

/** Gives a workspace the files of `commit` and the copied paths. In one that `wasUsed`, it changes only what differs. */
export async function fillClone(
  env: Env,
  workspace: Preparing,
  plan: ClonePlan,
  { commit, prefix, wasUsed }: { commit: string; prefix: string; wasUsed: boolean },
): Promise<{ directory: string; submodules: Submodule[] }> {
  const { folder, tree } = pathsOf(env, workspace)
  const submodules = await writeClone(env, workspace, plan, commit, wasUsed).catch(async (error) => {
    if (!wasUsed) throw error
    // A used clone only saves time. Whatever is wrong with it, a fresh one does the job.
    await removeFolder(folder)
    return writeClone(env, workspace, plan, commit, false)
  })
  if (leadsOut(tree, prefix)) throw new Error(`${prefix} leads out of the workspace`)
  const directory = join(tree, prefix)
  mkdirSync(directory, { recursive: true })
  pointAt(env, workspace, commit)
  return { directory, submodules }
}

/** Where and how commands run in a clone. */
export interface Shell {
  config: PerksConfig
  run: typeof runProcess
}

export function shellIn({ config, start }: CloneRequest, directory: string): Shell {
  const inClone = { ...config, directory, worktree: findWorktree(directory), env: withoutGitLocation(config.env) }
  const defaults = { cwd: directory, env: inClone.env, checkout: start.root }
  return { config: inClone, run: (argv, options) => runConfined(inClone, argv, { ...defaults, ...options }) }
}

export class SetupError extends Error {}

/** Runs `workspace.setup`, and says whether there is one. */
export async function runSetup({ config, run }: Shell, signal: AbortSignal): Promise<boolean> {
  const { setup } = await workspaceSettings(config)
  if (!setup) return false
  const options = { signal, timeoutMs: SETUP_TIMEOUT_MS, maxBytes: 2000, keep: "end" } as const
  const { exitCode, stdout, stderr } = await run(shellArgv(setup), options)
  if (exitCode !== 0)
    throw new SetupError(`workspace.setup failed with exit code ${exitCode}: ${stdout}${stderr}`.trim())
  return true
}

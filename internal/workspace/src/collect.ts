// Brings an agent's work from its clone into the user's repository, as a branch.

import { existsSync, rmSync } from "node:fs"
import { type Change, type Ledger, openLedger, updateDetails } from "@agent-perks/ledger"
import { type Env, type Git, messageOf, withLock } from "@agent-perks/system"
import { nearestBase } from "./base.ts"
import { baseRefOf, branchOf, clearStaleLocks, dropBranches, measure } from "./branches.ts"
import { requireCheckout } from "./checkout.ts"
import { type CollectOptions, commitsOf } from "./commits.ts"
import { gitInClone, holdFolder, lockFile, pathsOf, removeFolder, retireFolder, startFolder } from "./folder.ts"
import { saveIgnored } from "./ignored.ts"
import { type Collected, ownWorkspaces, type Ready, readWorkspace, saveWorkspace } from "./record.ts"
import { collectSubmodules } from "./submodules.ts"

const LOCK_WAIT_MS = 3_600_000
const LARGE_BYTES = 50 * 2 ** 20

export interface Collection {
  warnings: string[]
  /** What this call has put on a branch. The run's row has the same, unless that was lost with the ledger. */
  change?: Change
}

/** A warning if `commits` add much to the repository, which a count of lines does not show for a binary file. */
async function sizeWarnings(git: Git, commits: string[], base: string): Promise<string[]> {
  const stdin = await git(["rev-list", "--objects", ...commits, `^${base}`])
  const lines = (await git(["cat-file", "--batch-check=%(objectsize) %(rest)"], { stdin })).split("\n")
  const sizeOf = (line: string): number => Number.parseInt(line, 10) || 0
  const total = lines.reduce((sum, line) => sum + sizeOf(line), 0)
  if (total <= LARGE_BYTES) return []
  const largest = lines.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a)).replace(/^\d+ /, "")
  return [`Its change adds ${Math.round(total / 2 ** 20)} MiB to the repository. The largest file is ${largest}.`]
}

async function bringBack(
  env: Env,
  workspace: Ready,
  options: CollectOptions,
): Promise<Collection & { isReusable: boolean }> {
  const { run, root, start, continues } = workspace
  const { tree, gitFolder } = pathsOf(env, workspace)
  if (!existsSync(tree)) return { warnings: [`Its workspace ${tree} has been deleted.`], isReusable: false }
  const [clone, checkout] = [gitInClone(env, workspace), await requireCheckout(root, env)]
  const { links, warnings: inSubmodules } = await collectSubmodules(env, workspace)
  const { commits, warnings } = await commitsOf(env, workspace, links, options)
  warnings.push(...inSubmodules, ...(await saveIgnored(env, clone, tree, workspace)))
  // A run that continues another takes its change over, even if it has added nothing.
  if (commits.length === 0 && continues) commits.push(start)
  const [tip] = commits
  if (!tip) return { warnings, isReusable: true }

  const base = await nearestBase(clone, workspace.base, tip, checkout.head)
  const branches = commits.map((_, index) => branchOf(index === 0 ? run : `${run}-${index + 1}`))
  const refs = [...branches.map((branch) => `refs/heads/${branch}`), baseRefOf(run)]
  const stdin = [...commits, base].map((commit, index) => `update refs/collected/${index} ${commit}\n`).join("")
  await clone(["update-ref", "--stdin"], { stdin })
  clearStaleLocks(checkout, refs)
  const refspecs = refs.map((name, index) => `+refs/collected/${index}:${name}`)
  const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"]
  const [size, large] = await Promise.all([measure(clone, base, tip), sizeWarnings(clone, commits, base)])
  await checkout.git(["-c", "protocol.file.allow=always", "fetch", ...flags, gitFolder, ...refspecs])
  const change = { branch: branchOf(run), base, tip, others: branches.slice(1), ...size }
  return { change, warnings: [...warnings, ...large], isReusable: large.length === 0 }
}

/** Takes a workspace from the stage `ready` to `collected`. */
async function saveWork(env: Env, ready: Ready, options: CollectOptions): Promise<[Collected, Change | undefined]> {
  const { run, name, root } = ready
  try {
    const { change, warnings, isReusable } = await bringBack(env, ready, options)
    const continues = change && ready.continues !== run ? ready.continues : undefined
    const collected: Collected = { stage: "collected", run, name, root, continues, warnings, isReusable }
    const ledger = openLedger(env)
    ledger.transaction(() => {
      if (change) updateDetails(ledger, run, { change })
      if (continues) updateDetails(ledger, continues, { settled: `continued by ${run}` })
      saveWorkspace(ledger, collected)
    })
    return [collected, change]
  } catch (error) {
    const where = `The work could not be put on a branch, and is still in ${pathsOf(env, ready).tree}`
    throw new Error(`${where}: ${messageOf(error)}`, { cause: error })
  }
}

async function collect(env: Env, run: string, options: CollectOptions): Promise<Collection> {
  const own = ownWorkspaces.get(run)
  // The ledger is opened anew at each use, since it may have been lost and replaced while the agent worked.
  let workspace = own?.workspace ?? readWorkspace(openLedger(env), run)
  const release = own?.release ?? (workspace?.name ? holdFolder(env, workspace.name) : () => {})
  // A runner in another process is at work in the folder, and will collect it.
  if (!release) return { warnings: [] }
  ownWorkspaces.delete(run)
  try {
    let change: Change | undefined
    if (workspace?.stage === "ready") {
      const ready = workspace
      ;[workspace, change] = await saveWork(env, ready, options).catch((error) => {
        // The next try may be another process's, which has only the ledger.
        try {
          if (own) saveWorkspace(openLedger(env), ready)
        } catch {
          // The first error says where the work is, which matters more.
        }
        throw error
      })
    }
    const collected = workspace?.stage === "collected" ? workspace : undefined
    if (collected?.continues) {
      const { root, continues } = collected
      // The earlier run's branch stays if the user has it checked out.
      await requireCheckout(root, env)
        .then((checkout) => dropBranches(checkout, continues, [branchOf(continues)]))
        .catch(() => {})
    }
    if (workspace?.name !== undefined) await retireFolder(env, workspace, collected?.isReusable ?? false)
    if (options.keepsStart) {
      saveWorkspace(openLedger(env), { stage: "captured", run })
    } else {
      await removeFolder(startFolder(env, run))
      openLedger(env).query("DELETE FROM workspaces WHERE run = ?", run)
      rmSync(lockFile(env, `collect-${run}`), { force: true })
    }
    return { warnings: collected?.warnings ?? [], change }
  } finally {
    release()
  }
}

/**
 * Puts the work of a run whose agent has ended on a branch, notes it in the run's row, and gives the folder up. If that fails, the
 * error says where the work is. After an error or a kill, a later call carries on.
 */
export async function collectWorkspace({ env }: Ledger, run: string, options: CollectOptions): Promise<Collection> {
  if (!ownWorkspaces.has(run) && !readWorkspace(openLedger(env), run) && !existsSync(startFolder(env, run)))
    return { warnings: [] }
  return withLock(lockFile(env, `collect-${run}`), () => collect(env, run, options), LOCK_WAIT_MS)
}

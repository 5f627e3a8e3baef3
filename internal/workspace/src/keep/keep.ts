// Merges changes into the user's files, one after the other.

import { type Change, type CheckRun, type Ledger, type Row, readRow, titleOf } from "@agent-perks/ledger"
import { type Git, messageOf } from "@agent-perks/system"
import type { Checkout } from "../checkout.ts"
import { mergeTrees, pathsIn } from "../merge.ts"
import { commitMessage, commitsBetween, trailerOf } from "../message.ts"
import { listed } from "../trees.ts"
import { changedDependencies } from "../verify/install.ts"
import { archiveCommit, pruneArchive, saveOriginals } from "./archive.ts"
import { type CommitPlan, type Committer, type Part, refuseIfEntangled } from "./commit.ts"
import { entriesBetween, type Files, readFiles, refuseUnmergedSubmodules } from "./files.ts"
import { recoverHeld, withCheckout } from "./lock.ts"
import { markConflicts, markedFiles } from "./markers.ts"
import {
  branchesOf,
  changeOf,
  checkoutOf,
  lostBranch,
  refuseIfCheckedOut,
  tipOf,
  waitingChangeOf,
  withOwnRow,
} from "./pending.ts"
import { recognise } from "./recognise.ts"
import { Refusal, type RefusalCode } from "./refusal.ts"
import { BreaksCheck, doubtsAbout, openTogether, type Together, type TogetherOptions, wasVerified } from "./together.ts"
import { type Held, transact } from "./transaction.ts"

export interface KeepOptions extends TogetherOptions, Pick<Committer, "hasTerminal"> {
  commit?: boolean
  /** The message of the commit, in place of the task's words. */
  message?: string
  withConflicts?: boolean
  onWait?(): void
  onResult?(result: KeepResult): void
}

interface Kept {
  kept: true
  /** The branch that the user is on. It is `null` on a detached HEAD. */
  into: string | null
  commits: string[]
  /** The files that are left with conflicts. */
  conflicts: string[]
  /** Set if the user's files held the change already. */
  already?: boolean
  checks: CheckRun[]
  warnings: string[]
}

interface NotKept {
  kept: false
  code: RefusalCode
  reason: string
  conflicts: string[]
  checks: CheckRun[]
}

export type KeepResult = { id: string; directory: string } & Partial<Change> & (Kept | NotKept)

/** What the changes that go into one checkout share. `files` is read once, and then follows each keep. */
type Batch = Held & { options: KeepOptions; together: Together; files?: Files }

function conflictOf(id: string, paths: string[], what = "It conflicts with your files in"): Refusal {
  const advice = `Have its agent settle that: perks rebase ${id}\nOr settle it yourself: perks keep ${id} --with-conflicts`
  return new Refusal("conflict", `${what}: ${listed(paths)}\n${advice}`, paths)
}

async function partsOf(git: Git, row: Row, base: string, tip: string, own?: string): Promise<Part[]> {
  const { id: run, kind, details, record } = row
  if (kind === "backlog" && !own)
    return (await commitsBetween(git, base, tip)).map(({ parent, commit, message, run: task }) => {
      const name = task ?? `${run}_${commit.slice(0, 7)}`
      return {
        run: name,
        base: parent,
        tip: commit,
        message: task ? message : `${message.trim()}\n\n${trailerOf(name)}\n`,
      }
    })
  const { verdict, summary } = record?.verification ?? {}
  const note = verdict === "unchecked" ? undefined : summary
  const message = own
    ? `${own.trim()}\n\n${trailerOf(run)}\n`
    : commitMessage(details.summary ?? titleOf(row), run, note)
  return [{ run, base, tip, message }]
}

async function keepOne(batch: Batch, row: Row): Promise<Kept> {
  const { ledger, checkout, folder, options } = batch
  const { git, root, prefix } = checkout
  const [{ id }, change] = [row, waitingChangeOf(row)]
  const reading = Promise.all([batch.files ?? readFiles(batch), branchesOf(checkout, change)])
  batch.together.prepare(row)
  const [files, branches] = await reading
  const { head, overlooked, branch: into = null } = files
  batch.files = files
  refuseIfCheckedOut(branches.filter(({ name, worktree }) => name === change.branch || worktree === root))
  const tip = await tipOf(checkout, change, branches)
  if (!into && tip?.commit === head) refuseIfCheckedOut([{ ...tip, worktree: root }])
  const nothing = { kept: true, into, commits: [], conflicts: [], checks: [], warnings: [] } satisfies Kept
  if (await recognise(batch, row, head, tip)) return { ...nothing, already: true }
  if (!tip) throw lostBranch(row, change)

  await refuseUnmergedSubmodules(batch, change, tip.commit)
  const [merge, unsettled] = await Promise.all([
    mergeTrees(git, change.base, [files.tree, tip.tree]),
    markedFiles(git, change.base, tip.commit),
  ])
  if (!options.withConflicts && merge.conflicts.length > 0) throw conflictOf(id, pathsIn(merge.conflicts))
  if (!options.withConflicts && unsettled.length > 0)
    throw conflictOf(id, unsettled, "It still has conflict markers in")
  const { tree, marked, unmarked } = await markConflicts(git, merge, change.branch, folder)
  const conflicts = [...new Set([...marked, ...unmarked, ...unsettled])]
  const commit: CommitPlan | undefined = options.commit
    ? {
        parent: head,
        files: files.tree,
        parts: await partsOf(git, row, change.base, tip.commit, options.message),
        overlooked,
      }
    : undefined
  const [entries, archive] = await Promise.all([
    entriesBetween(batch, files.tree, tree, options.commit),
    archiveCommit(checkout, tree, [merge.sides[0], tip.commit]),
    commit && refuseIfEntangled(checkout, folder, commit),
  ])

  const [without] = merge.sides
  const isKnown = conflicts.length > 0 || entries.length === 0 || wasVerified(row, tree)
  const start = { root, prefix: row.details.start?.prefix ?? prefix, head, commit: without }
  const checks = isKnown ? [] : await batch.together.check(row, start, { together: archive, without })
  // A check takes minutes, in which the user may have worked on.
  const now = checks.some(({ remembered }) => !remembered) ? await readFiles(batch) : files
  if (now.head !== head || now.branch !== files.branch)
    throw new Refusal("edited", "Your HEAD moved meanwhile. Try again.")
  if (options.signal?.aborted) throw new Refusal("failed", "It was stopped.")

  const settlement = { tips: [tip.commit], files: { before: files.tree, after: tree }, branch: files.branch }
  const [dependencies, warnings] = [await changedDependencies(git, entries), [] as string[]]
  const beforeSwap = (): void => saveOriginals(ledger.env, id, root, pathsIn(entries))
  const steps = { beforeSwap, hasTerminal: options.hasTerminal }
  warnings.push(...(await transact(batch, entries, { action: "keep", run: id, settlement, archive, commit }, steps)))
  const commits = readRow(ledger, id)?.details.settlement?.commits ?? []
  const isAsPlanned = now.tree === files.tree && warnings.length === 0
  batch.files = isAsPlanned ? { ...files, tree, head: commits.at(-1) ?? head } : undefined

  warnings.push(...doubtsAbout(row, checks))
  if (dependencies.length > 0) warnings.push(`${listed(dependencies)} changed: install first.`)
  if (unmarked.length > 0)
    warnings.push(
      `These conflicts can have no markers: ${listed(unmarked)}. The agent's versions are in the commit ${tip.commit.slice(0, 12)}.`,
    )
  return {
    ...nothing,
    commits,
    conflicts,
    checks,
    warnings,
    already: (entries.length === 0 && commits.length === 0) || undefined,
  }
}

/** A file that is saved at the wrong moment only calls for another merge. */
async function keepOrRetry(batch: Batch, row: Row): Promise<Kept> {
  // The keep before this one may have left its last steps undone.
  if (!batch.files) await recoverHeld(batch)
  return keepOne(batch, row).catch((error) => {
    if (!(error instanceof Refusal) || error.code !== "edited") throw error
    batch.files = undefined
    return keepOne(batch, row)
  })
}

function notKept(error: unknown): NotKept {
  const { code, files } = error instanceof Refusal ? error : { code: "failed" as const, files: [] }
  const checks = error instanceof BreaksCheck ? error.checks : []
  return { kept: false, code, reason: messageOf(error), conflicts: files, checks }
}

/**
 * Keeps each change, in order, by a three-way merge with the user's files. Each arrives wholly or not at all, and one that cannot
 * be kept does not hold up the next. It never rejects.
 */
export async function keepChanges(ledger: Ledger, rows: Row[], options: KeepOptions = {}): Promise<KeepResult[]> {
  const results = new Map<string, KeepResult>()
  function report({ id, directory, details }: Row, outcome: Kept | NotKept): void {
    const result = { id, directory, ...details.change, ...outcome }
    results.set(id, result)
    options.onResult?.(result)
  }
  async function keepAll(held: Held, group: Row[]): Promise<void> {
    const batch: Batch = { ...held, options, together: openTogether(options) }
    for (const row of group)
      report(row, await withOwnRow(ledger, row, (fresh) => keepOrRetry(batch, fresh)).catch(notKept))
    await Promise.allSettled([batch.together.close(), pruneArchive(ledger.env, held.checkout)])
  }

  const unique = [...new Map(rows.map((row) => [row.id, row])).values()]
  const found = new Map<string, Promise<Checkout>>()
  const groups = new Map<string, { checkout: Checkout; rows: Row[] }>()
  for (const row of unique) {
    try {
      changeOf(row)
      const checkout = await (found.get(row.directory) ?? checkoutOf(ledger, row))
      found.set(row.directory, Promise.resolve(checkout))
      groups.set(checkout.root, { checkout, rows: [...(groups.get(checkout.root)?.rows ?? []), row] })
    } catch (error) {
      report(row, notKept(error))
    }
  }
  for (const { checkout, rows: group } of groups.values())
    await withCheckout(ledger, checkout, (held) => keepAll(held, group), options.onWait).catch((error) => {
      for (const row of group) if (!results.has(row.id)) report(row, notKept(error))
    })
  return unique.flatMap(({ id }) => results.get(id) ?? [])
}

// A keep or an undo happens wholly or not at all. A journal, written before the first rename, says how to finish it or take it back.

import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { type Ledger, readRow, type Settlement, settleRow, unsettleRow } from "@agent-perks/ledger"
import { writeAtomic } from "@agent-perks/system"
import type { Checkout } from "../checkout.ts"
import { replacedFolder } from "../folder.ts"
import { type Entry, listed } from "../trees.ts"
import { archiveRefs, restoreRefs } from "./archive.ts"
import { advanceIndex, type CommitPlan, type Committer, madeCommits, makeCommits } from "./commit.ts"
import { freshFile, type Move, prepareSwap, signatureOf, swapFiles, takeBack } from "./swap.ts"

/** A checkout whose lock this process holds. */
export interface Held {
  ledger: Ledger
  checkout: Checkout
  /** For the journal and for git's indexes. It lies outside the checkout, where no change and no clone can plant one. */
  folder: string
}

export interface Intent {
  action: "keep" | "undo"
  run: string
  settlement: Omit<Settlement, "at">
  /** For a keep, the commit that holds what an undo needs. */
  archive?: string
  commit?: CommitPlan
}

interface Journal extends Intent {
  version: 1
  moves: Move[]
}

const journalFile = ({ folder }: Held): string => join(folder, "journal.json")

const scratchOf = ({ checkout, folder }: Held): string => join(checkout.root, `.perks-keep-${basename(folder)}`)

function isRecorded({ ledger }: Held, { action, run }: Journal): boolean {
  const row = readRow(ledger, run)
  return row !== undefined && (row.details.settled === "kept") === (action === "keep")
}

/** The point of no return. */
async function record({ ledger, checkout, folder }: Held, { action, run, settlement, commit }: Journal): Promise<void> {
  const [commits = []] = commit ? await madeCommits(checkout, commit) : []
  const [row, head] = [readRow(ledger, run), commits.at(-1)]
  if (commit && head) await advanceIndex(checkout, folder, commit, head)
  if (action === "keep") settleRow(ledger, run, "kept", { ...settlement, commits })
  else if (row) unsettleRow(ledger, row)
}

async function moveRefs({ ledger, checkout }: Held, { action, run, settlement, archive }: Journal): Promise<void> {
  const change = readRow(ledger, run)?.details.change
  if (change && action === "keep") await archiveRefs(checkout, run, [change.branch], archive)
  else if (change) await restoreRefs(checkout, run, change, settlement)
}

/** Puts the user's files and commit back, and returns warnings. `isNow` is false after a kill, since when the user may have worked on. */
async function rollBack(held: Held, { run, moves, commit }: Journal, isNow: boolean): Promise<string[]> {
  const { git, root } = held.checkout
  const last = commit && (await madeCommits(held.checkout, commit))[0].at(-1)
  // Git leaves HEAD alone if the user has made a commit of their own since.
  if (commit && last)
    await git(["update-ref", "-m", "perks keep: taken back", "HEAD", commit.parent, last], { accept: [128] })
  const aside = replacedFolder(held.ledger.env, `${run}-set-aside`)
  const saved: string[] = []
  function setAside(path: string, file = join(root, path)): true {
    cpSync(file, join(aside, path), { verbatimSymlinks: true })
    saved.push(path)
    return true
  }
  // A hook that fails has often rewritten the files first.
  const stuck = takeBack({ root, scratch: scratchOf(held), moves }, (path) => isNow && setAside(path))
  for (const [path, file] of stuck) setAside(path, file)
  const which = isNow ? "The edited versions" : "They stay as they are, and their versions from before"
  return saved.length > 0 ? [`These were edited meanwhile: ${listed(saved)}. ${which} are in ${aside}`] : []
}

function close(held: Held): void {
  // Without its scratch folder, a journal would take the user's files for new ones.
  rmSync(journalFile(held), { force: true })
  rmSync(scratchOf(held), { recursive: true, force: true })
}

/** Finishes or takes back whatever a kill has left in a checkout, and returns what the user has to be told. */
export async function recoverTransaction(held: Held): Promise<string[]> {
  const notes: string[] = []
  if (existsSync(journalFile(held))) {
    const journal: Journal = JSON.parse(readFileSync(journalFile(held), "utf8"))
    const what = `\`perks ${journal.action} ${journal.run}\` was cut off`
    const isCommitted = journal.commit && (await madeCommits(held.checkout, journal.commit))[1]
    if (isCommitted && !isRecorded(held, journal)) await record(held, journal)
    if (isRecorded(held, journal)) {
      await moveRefs(held, journal)
      notes.push(`${what}, and has now been finished.`)
    } else {
      const warnings = existsSync(scratchOf(held)) ? await rollBack(held, journal, false) : []
      notes.push(`${what}, and has been taken back. Run it again.`, ...warnings)
    }
  }
  close(held)
  return notes
}

export interface Steps extends Pick<Committer, "hasTerminal"> {
  /** Called once the new files have been written, with where the one for a path is. */
  beforeSwap?(fileOf: (path: string) => string): void
}

/** Gives the user's files the new side of each entry, and records `intent`. If it throws, nothing has changed. It returns warnings. */
export async function transact(held: Held, entries: Entry[], intent: Intent, steps: Steps): Promise<string[]> {
  const { ledger, checkout, folder } = held
  const scratch = scratchOf(held)
  const warnings: string[] = []
  let journal: Journal | undefined
  try {
    mkdirSync(scratch)
    writeFileSync(join(scratch, ".gitignore"), "*\n")
    const planned = await prepareSwap(checkout, entries, scratch)
    steps.beforeSwap?.((path) => freshFile(scratch, path))
    const moves = planned.map((move, index) => {
      const fresh = entries[index]?.after && signatureOf(freshFile(scratch, move.path))
      if (entries[index]?.after && !fresh) throw new Error(`git did not write ${move.path}`)
      return { ...move, fresh }
    })
    journal = { version: 1, ...intent, moves }
    const save = (): void => writeAtomic(journalFile(held), JSON.stringify(journal))
    save()
    swapFiles({ root: checkout.root, scratch, moves })
    if (intent.commit)
      warnings.push(
        ...(await makeCommits(checkout, folder, intent.commit, { ...steps, env: ledger.env, onCommit: save })),
      )
    else await record(held, journal)
  } catch (error) {
    // If even this fails, the journal stays, and the next command tries again.
    const notes = journal ? await rollBack(held, journal, true) : []
    close(held)
    if (error instanceof Error) error.message = [error.message, ...notes].join("\n")
    throw error
  }
  try {
    if (intent.commit) await record(held, journal)
    await moveRefs(held, journal)
    close(held)
  } catch (error) {
    warnings.push(`The files have arrived, but the next command has to finish the rest: ${(error as Error).message}`)
  }
  return warnings
}

import { findingOf, type Ledger, type Row, UNDO_MS } from "@agent-perks/ledger"
import type { Git, GitOptions } from "@agent-perks/system"
import { forkOf } from "../trees.ts"
import { branchesOf, changeOf, checkoutOf, lostBranch, tipOf, waitingChangeOf } from "./pending.ts"

const editedTests = ({ record }: Row): string[] =>
  (["tests-edited", "runner-edited"] as const).flatMap((code) => findingOf(record?.verification, code)?.files ?? [])

/** The commits of a change's own branch and of its others. One that is settled can be read for as long as it can be undone. */
async function tipsOf(ledger: Ledger, row: Row): Promise<{ git: Git; base: string; tips: (string | undefined)[] }> {
  const { settlement } = row.details
  const archived = settlement && Date.now() - settlement.at <= UNDO_MS ? settlement.tips : undefined
  // What is on a backlog's branch is complete, even while more is to come.
  const soFar = row.kind === "backlog" && row.state !== "ended" && row.details.change
  const change = soFar || (archived ? changeOf(row) : waitingChangeOf(row))
  const checkout = await checkoutOf(ledger, row)
  const branches = await branchesOf(checkout, change)
  const own = archived?.[0] ?? (await tipOf(checkout, change, branches))?.commit
  if (!own) throw lostBranch(row, change)
  const others = change.others.map(
    (other, index) => archived?.[index + 1] || branches.find(({ name }) => name === other)?.commit,
  )
  return { git: checkout.git, base: change.base, tips: [own, ...others] }
}

/** A change, as two commits. */
export interface Span {
  git: Git
  from: string
  to: string
  /** The user's own tests that it edits. They come first, since the verdict rests on them. */
  first: string[]
}

/** The agent's change alone, without the uncommitted work that it started from. */
export async function spanOf(ledger: Ledger, row: Row): Promise<Span> {
  const { git, base, tips } = await tipsOf(ledger, row)
  return { git, from: base, to: tips[0] ?? "", first: editedTests(row) }
}

export async function diffOfSpan(
  { git, from, to, first }: Span,
  flags: string[] = [],
  options?: GitOptions,
): Promise<string> {
  const diff = (places: string[] = []): Promise<string> =>
    git(
      ["diff-tree", "-r", "--find-renames", ...(flags.length > 0 ? flags : ["--patch"]), from, to, "--", ...places],
      options,
    )
  if (first.length === 0 || flags.length > 0) return diff()
  const parts = ["", ",exclude"].map((magic) => diff(first.map((path) => `:(top,literal${magic})${path}`)))
  return (await Promise.all(parts)).filter(Boolean).join("\n")
}

export const diffOf = async (ledger: Ledger, row: Row, flags: string[] = []): Promise<string> =>
  diffOfSpan(await spanOf(ledger, row), flags)

/** What the agent has left on other branches, each from where it forked off. A keep applies none of it. */
export async function otherDiffsOf(
  ledger: Ledger,
  row: Row,
  flags: string[] = [],
): Promise<Record<"branch" | "diff", string>[]> {
  const { others } = row.details.change ?? changeOf(row)
  if (others.length === 0) return []
  const { git, base, tips } = await tipsOf(ledger, row)
  const diffs = others.map(async (branch, index) => {
    const tip = tips[index + 1]
    return tip
      ? {
          branch,
          diff: await diffOfSpan(
            { git, from: (await forkOf(git, tips[0] ?? "", tip)) || base, to: tip, first: [] },
            flags,
          ),
        }
      : []
  })
  return (await Promise.all(diffs)).flat()
}

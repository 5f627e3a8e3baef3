// Two changes that each pass can fail together. So a merge that nobody has checked is checked before any file is touched.

import type { CheckRun, Row } from "@agent-perks/ledger"
import { messageOf, tailOf } from "@agent-perks/system"
import type { Start } from "../start.ts"
import type { Checker, CheckerRequest } from "../verify/checker.ts"
import { Refusal } from "./refusal.ts"

/** A run's check, with the settings and the confinement that the run had. Checks with one `key` share a workspace. */
export type RunCheck = Pick<CheckerRequest, "command" | "config" | "env" | "clean"> & { key: string }

export interface TogetherOptions {
  /** Without this, nothing is checked. */
  checkOf?(row: Row): Promise<RunCheck | undefined>
  onCheck?(command: string, on: CheckRun["on"], row: Row): void
  signal?: AbortSignal
}

export interface Together {
  /** Begins to read the settings of the row's check, while git reads the user's files. */
  prepare(row: Row): void
  /** `commits` are the user's files with the change and without. It throws if the change breaks the check. */
  check(row: Row, start: Start, commits: Record<"together" | "without", string>): Promise<CheckRun[]>
  close(): Promise<void>
}

/** A refusal that has the checks behind it. */
export class BreaksCheck extends Refusal {
  readonly checks: CheckRun[]
  constructor(id: string, checks: CheckRun[]) {
    const { summary = "", output = "" } = checks[0] ?? {}
    const advice = `Have its agent mend that: perks rebase ${id}\nOr keep it as it is: perks keep ${id} --no-check`
    const lines = tailOf(output.split("\n").slice(-20).join("\n"), 1500).replace(/^/gm, "  ")
    super("check-fails", `It breaks the tests: ${summary} with it, and passes without.\n${lines}\n${advice}`)
    this.checks = checks
  }
}

/** A tree that failed its check was not verified, and is stopped like any other that breaks the tests. */
export const wasVerified = ({ record }: Row, tree: string): boolean =>
  Boolean(record?.verification?.checks.some((check) => check.on === "branch" && check.passed && check.tree === tree))

/** What the user has to know of a change that is kept although its checks or its verdict speak against it. */
export function doubtsAbout({ record }: Row, [together, without]: CheckRun[]): string[] {
  const { verdict, summary = "" } = record?.verification ?? {}
  const [more = 0, fewer = more] = [together?.counts?.failed, without?.counts?.failed]
  const worse = more > fewer ? ` More tests fail with it: ${more}, against ${fewer}.` : ""
  return [
    together?.passed === false && `${together.summary} with the change, but it fails without it too.${worse}`,
    (verdict === "suspect" || (verdict === "fails" && !together)) && summary,
  ].flatMap((doubt) => doubt || [])
}

export function openTogether({ checkOf, onCheck, signal = new AbortController().signal }: TogetherOptions): Together {
  const checkers = new Map<string, Checker>()
  const began = Date.now()
  const prepared = new Map<string, Promise<RunCheck | undefined> | undefined>()
  let current: Row

  async function run(row: Row, start: Start, commits: Record<"together" | "without", string>): Promise<CheckRun[]> {
    const wanted = await (prepared.get(row.id) ?? checkOf?.(row))
    if (!wanted) return []
    const { openChecker, forRecord } = await import("../verify/index.ts")
    current = row
    const onStart = (on: CheckRun["on"]): void => onCheck?.(wanted.command, on, current)
    // The first start stands for the later changes too, since the user has installed nothing in between.
    const checker = checkers.get(wanted.key) ?? (await openChecker({ ...wanted, run: row.id, start, signal, onStart }))
    checkers.set(wanted.key, checker)
    const together = await checker.check("together", commits.together, { rerun: true })
    // An old failure without the change must not excuse a new one with it.
    const without = together.passed ? [] : [await checker.check("without", commits.without, { since: began })]
    return [together, ...without].map(forRecord)
  }

  return {
    prepare(row) {
      prepared.set(row.id, checkOf?.(row))
      // Settings that cannot be read matter only if a check has to run.
      prepared.get(row.id)?.catch(() => {})
    },
    async check(row, start, commits) {
      const checks = await run(row, start, commits).catch((error) => {
        if (signal.aborted) throw new Refusal("check-not-run", "It was stopped during its check.")
        const advice = `To go without it: perks keep ${row.id} --no-check`
        throw new Refusal("check-not-run", `Its check could not be run: ${messageOf(error)}\n${advice}`)
      })
      if (checks[1]?.passed) throw new BreaksCheck(row.id, checks)
      return checks
    },
    async close() {
      for (const checker of checkers.values()) await checker[Symbol.asyncDispose]()
    },
  }
}

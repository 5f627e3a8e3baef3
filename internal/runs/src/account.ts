// A run's row in the ledger, as its runner keeps it.

import { resolve } from "node:path"
import { builtinCommand, parseCommand } from "@agent-perks/config"
import {
  type Ledger,
  type OutcomeRecord,
  openLedger,
  openRow,
  queueRow,
  type Row,
  rowWithKey,
} from "@agent-perks/ledger"
import { type Env, messageOf } from "@agent-perks/system"
import { RunError } from "./errors.ts"
import type { RunOptions, RunRequest } from "./types.ts"

export interface Account {
  ledger: Ledger
  id: string
  /** The row as an earlier try left it. */
  earlier?: Row
}

/** The options that a reply to a run takes over from it. */
export type CarryOver = Pick<
  RunRequest,
  "agent" | "model" | "permission" | "plugins" | "maxCost" | "maxCalls" | "place"
> & {
  /** Pairs, because the ledger drops a key whose value is `null`. */
  confinedEnv?: [string, string | null][]
}

export function subjectOf({
  starter,
  prompt,
}: Pick<RunOptions, "starter" | "prompt">): Pick<OutcomeRecord, "kind" | "name"> {
  if (!starter || starter.kind === "run") return { kind: "run", name: prompt }
  return { kind: starter.kind === "route" ? "delivery" : "job", name: starter.name }
}

/** Writes the run's row, which this process then holds. Nothing may be spent before this has succeeded. */
export function openAccount(options: RunRequest, newID: string): Account {
  const { key, starter, agent, model, permission, plugins, maxCost, maxCalls, place, confinedEnv } = options
  const { id: ref, ...subject }: NonNullable<RunRequest["subject"]> = options.subject ?? subjectOf(options)
  const command = parseCommand(options.prompt)?.name
  const carryOver = {
    agent,
    model,
    permission,
    plugins,
    maxCost,
    maxCalls,
    place,
    confinedEnv: confinedEnv && Object.entries(confinedEnv),
  }
  const details = { starter, summary: options.summary, carryOver, ...(builtinCommand(command)?.minutes && { command }) }
  try {
    const ledger = openLedger(options.env)
    const earlier = key === undefined ? undefined : rowWithKey(ledger, key)
    const id = earlier?.id ?? newID
    openRow(ledger, { ...subject, id, ref, key, directory: resolve(options.directory), details })
    return { ledger, id, earlier }
  } catch (error) {
    throw new RunError(
      "ledger-failed",
      `The run did not start, because the ledger cannot be written: ${messageOf(error)}`,
    )
  }
}

/** For what the run can do without. If the ledger cannot be written at all, the next model request is refused. */
export function attempt<Result>(use: () => Result): Result | undefined {
  try {
    return use()
  } catch {
    return undefined
  }
}

/** Lets go of a delivery's row, whose ending is recorded only after its last try, and perhaps by another process. */
export function awaitNextTry(env: Env, { id }: { id: string }): void {
  attempt(() => queueRow(openLedger(env), id))
}

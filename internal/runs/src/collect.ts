// The fifth stage: the work in a run's clone becomes a branch. Any process can do this, and can do it again.

import { type Ledger, readRow, setStage, updateDetails } from "@agent-perks/ledger"
import { isConfigFile, withAddedSchema } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { collectWorkspace } from "@agent-perks/workspace"
import { loadBackend } from "./backend.ts"
import { attempt } from "./errors.ts"
import { withoutEvidence } from "./evidence.ts"
import type { RunResult } from "./types.ts"

const isHostEdit = (path: string, before: string, after: string): boolean =>
  isConfigFile(path) && withAddedSchema(before) === after

/** Returns `result` with its change and the warnings about it. If the work cannot be collected, the row says so as `stranded`. */
export async function collect(
  ledger: Ledger,
  id: string,
  result: RunResult,
  { keepsStart = false } = {},
): Promise<RunResult> {
  const { env } = ledger
  const { sessionID, directory = "", details, stage } = attempt(() => readRow(ledger, id)) ?? {}
  if (stage !== "ended" && stage !== "queued") attempt(() => setStage(ledger, id, "collect"))
  const warnings = [...result.warnings]
  try {
    if (result.outcome === "interrupted") (await loadBackend(env)).endLeftovers(env)
    if (sessionID && details?.workspace) (await loadBackend(env)).moveSession(env, sessionID, directory)
  } catch (error) {
    warnings.push(`Its session could not be moved back to ${directory}: ${messageOf(error)}`)
  }
  let { change } = details ?? {}
  try {
    const collection = await collectWorkspace(ledger, id, { isHostEdit, keepsStart })
    warnings.push(...collection.warnings)
    change = collection.change ?? change
    if (details?.stranded) updateDetails(ledger, id, { stranded: null })
  } catch (error) {
    // A run that never had a clone has no work to lose.
    if (details && !details.workspace) return { ...result, warnings: [...warnings, messageOf(error)] }
    const stranded = messageOf(error)
    attempt(() => updateDetails(ledger, id, { stranded }))
    const reason = `${stranded.replace(/\.?$/, ".")} Once you have removed that cause, \`perks report\` brings the work back.`
    return { ...result, warnings, outcome: "needs-you", code: "not-collected", reason }
  }
  return { ...result, change, warnings: [...new Set(warnings)] }
}

/** Collects for the last time. A result that no check has judged says why. */
export async function collectForGood(ledger: Ledger, id: string, result: RunResult): Promise<RunResult> {
  const collected = await collect(ledger, id, result)
  const row = attempt(() => readRow(ledger, id))
  const judged = withoutEvidence(collected, row?.details)
  return row?.details.isRebase
    ? (await import("./rebase.ts")).unlessMarked(judged, row, ledger.env).catch(() => judged)
    : judged
}

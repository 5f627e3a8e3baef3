// The fifth stage: the work in a run's clone becomes a branch. Any process can do this, and can do it again.

import { type Ledger, readRow, updateDetails } from "@agent-perks/ledger"
import { isConfigFile, withAddedSchema } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { changedFiles, collectWorkspace } from "@agent-perks/workspace"
import { loadBackend } from "./backend.ts"
import { checkWarnings } from "./changed-tests.ts"
import { attempt } from "./errors.ts"
import type { RunResult } from "./types.ts"

const isHostEdit = (path: string, before: string, after: string): boolean =>
  isConfigFile(path) && withAddedSchema(before) === after

/** Returns `result` with its change and the warnings about it. If the work cannot be collected, the row says so as `stranded`. */
export async function collect(ledger: Ledger, id: string, result: RunResult): Promise<RunResult> {
  const { env } = ledger
  const { sessionID, directory = "", details } = attempt(() => readRow(ledger, id)) ?? {}
  const warnings = [...result.warnings]
  try {
    if (result.outcome === "interrupted") (await loadBackend(env)).endLeftovers(env)
    if (sessionID && details?.workspace) (await loadBackend(env)).moveSession(env, sessionID, directory)
  } catch (error) {
    warnings.push(`Its session could not be moved back to ${directory}: ${messageOf(error)}`)
  }
  let { change } = details ?? {}
  try {
    const collection = await collectWorkspace(ledger, id, { isHostEdit })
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
  if (change && result.outcome === "done" && result.code !== "answered") {
    // A change lists only the first of its files.
    const { paths } =
      change.paths.length < change.files ? await changedFiles(directory, env, change).catch(() => change) : change
    warnings.push(...checkWarnings(paths, details?.task?.check))
  }
  return { ...result, change, warnings: [...new Set(warnings)] }
}

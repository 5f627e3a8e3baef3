// The buttons of a run's page. Each calls what the command of the same name calls.

import { dismissRow, type Ledger, type Row } from "@agent-perks/ledger"
import { isActive, replyTo, stopRuns } from "../runs/actions.ts"
import { describeDiscard, describeKeep, discard, keep } from "../runs/changes.ts"
import { startDetached } from "../runs/detach.ts"
import { resumeOf } from "../runs/resume.ts"

/** A reply travels on a command line, and Windows has the shortest. */
export const MAX_REPLY_CHARACTERS = 20_000

interface Done {
  text: string
  /** The run to show next, if it is another. */
  next?: string
}

type Action = (ledger: Ledger, row: Row, form: URLSearchParams) => Promise<Done>

const ACTIONS: Record<string, Action> = {
  async keep(ledger, row) {
    const results = await keep(ledger, [row], {})
    const text = results.map(describeKeep).join("\n")
    if (results.some(({ kept }) => !kept)) throw new Error(text)
    return { text }
  },
  async discard(ledger, row) {
    return { text: describeDiscard(row.id, await discard(ledger, row, { signal: new AbortController().signal })) }
  },
  async stop(ledger, row) {
    if (!isActive(row)) throw new Error("It has ended already.")
    const rows = await stopRuns(ledger, [row.id])
    return { text: rows.some(isActive) ? "It has been asked to stop, and has not done so yet." : "Stopped." }
  },
  async dismiss(ledger, row) {
    if (row.state !== "ended") throw new Error("It has not ended.")
    dismissRow(ledger, row)
    return { text: `Dismissed ${row.id}.` }
  },
  async resume(ledger, row) {
    resumeOf(ledger, row)
    return { text: "It goes on as this new run.", next: await startDetached(["resume", row.id]) }
  },
  async reply(ledger, row, form) {
    const text = (form.get("text") ?? "").replaceAll("\r\n", "\n")
    if (text.length > MAX_REPLY_CHARACTERS) throw new Error(`A reply may have ${MAX_REPLY_CHARACTERS} characters.`)
    // The process in the background has nowhere to say why it refuses, so that is found out here first.
    replyTo(ledger, row, text)
    const grants = form.getAll("allow").flatMap((index) => row.details.wanted?.[Number(index)] ?? [])
    const next = await startDetached(["reply", ...grants.map((grant) => `--allow=${grant}`), "--", row.id, text]).catch(
      (error) => {
        replyTo(ledger, row, text)
        throw error
      },
    )
    return { text: "It goes on with your reply, as this new run.", next }
  },
}

export function actOnRun(ledger: Ledger, row: Row, form: URLSearchParams): Promise<Done> {
  const name = form.get("action") ?? ""
  if (!Object.hasOwn(ACTIONS, name)) throw new Error(`A run has no action "${name}".`)
  return (ACTIONS[name] as Action)(ledger, row, form)
}

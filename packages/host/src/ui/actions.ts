// The buttons of the page. Each calls what the command of the same name calls, and says what that says.

import { CHECK_PLACES, findRow, type Ledger, type Row } from "@agent-perks/ledger"
import { type KeepResult, waitingChangeOf } from "@agent-perks/workspace/changes"
import { resumable } from "../backlog/actions.ts"
import type { Attendee } from "../backlog/serve.ts"
import { describeDismissal, describeStop, dismiss, isActive, rebaseOf, replyTo, stopRuns } from "../runs/actions.ts"
import { describeDiscard, describeKeep, describeUndo, discard, findChange, keep, undo } from "../runs/changes.ts"
import { startDetached } from "../runs/detach.ts"
import { renderProgress } from "../runs/render.ts"
import { resumeOf } from "../runs/resume.ts"
import { setDailyLimit } from "./daily-limit.ts"
import type { Action, Result } from "./notices.ts"
import { actOnPanel } from "./panels.ts"
import type { Offer } from "./parts.ts"
import { limitFlags, replyText } from "./reply.ts"

interface Asked {
  ledger: Ledger
  form: URLSearchParams
  report(progress: string): void
}

const idOf = ({ form }: Asked): string => form.get("id") ?? ""
const rowOf = (asked: Asked): Row => findRow(asked.ledger, idOf(asked))
const undoOf = (id: string | string[]): Offer => ({ label: "Undo", action: "undo", fields: { id } })

const attendeeOf = ({ report }: Asked): Attendee => ({
  signal: new AbortController().signal,
  onProgress: (progress) => report(renderProgress(progress)),
})

/** The ways on from a keep, as its message names them. */
function offersAfter(result: KeepResult, form: URLSearchParams): Offer[] {
  const { id } = result
  if (result.kept) return result.already ? [] : [undoOf(id)]
  // What the user has waived at an earlier refusal stays waived.
  const { action = "keep", ...asked } = Object.fromEntries(form)
  const rebase: Offer = { label: "Rebase", action: "rebase", fields: { id }, kind: "primary" }
  const unchecked: Offer = { label: "Keep without the check", action, fields: { ...asked, check: "no" } }
  const offers: Partial<Record<typeof result.code, Offer[]>> = {
    conflict: [rebase, { label: "Keep with conflict markers", action: "keep", fields: { ...asked, conflicts: "yes" } }],
    "check-fails": [rebase, unchecked],
    "check-not-run": [unchecked],
    "builds-on-uncommitted": [{ label: "Keep as files", action: "keep", fields: asked }],
  }
  return offers[result.code] ?? []
}

async function keepRun(asked: Asked): Promise<Result> {
  const { ledger, form, report } = asked
  const [result] = (await keep(ledger, [await findChange(ledger, idOf(asked))], {
    commit: form.get("action") === "commit",
    check: !form.has("check"),
    withConflicts: form.has("conflicts"),
    onWait: () => report("Waiting for another keep in this checkout."),
    onCheck: (command, on) => report(`Checking: ${command} ${CHECK_PLACES[on]}`),
  })) as [KeepResult]
  return { text: describeKeep(result), isError: !result.kept, offers: offersAfter(result, form) }
}

/** Starts a command in the background. That has nowhere to say why it refuses, so `check` finds it out here. */
async function startCommand(
  { form }: Asked,
  row: Row,
  [command = "", ...rest]: string[],
  check: () => unknown,
): Promise<void> {
  check()
  const grants = form.getAll("allow").flatMap((index) => row.details.wanted?.[Number(index)] ?? [])
  const args = [command, ...grants.map((grant) => `--allow=${grant}`), ...limitFlags(form), "--", row.id, ...rest]
  await startDetached(args, { known: row.kind === "backlog" ? row : undefined }).catch((error) => {
    check()
    throw error
  })
}

const ACTIONS: Record<string, [busy: string, run: (asked: Asked) => Promise<Result>]> = {
  keep: ["Keeping it…", keepRun],
  commit: ["Committing it…", keepRun],
  discard: [
    "Discarding it…",
    async (asked) => {
      const row = await findChange(asked.ledger, idOf(asked))
      const discarded = await discard(asked.ledger, row, attendeeOf(asked))
      return { text: describeDiscard(row.id, discarded), offers: discarded.commit ? [undoOf(row.id)] : [] }
    },
  ],
  undo: [
    "Taking it back…",
    async (asked) => {
      const texts: string[] = []
      for (const id of asked.form.getAll("id")) {
        const row = await findChange(asked.ledger, id)
        const undone = await undo(asked.ledger, row, attendeeOf(asked), asked.form.has("conflicts")).catch((error) => {
          if (error?.code !== "conflict") throw error
          return error as Error
        })
        const offers = [{ label: "Undo with conflict markers", action: "undo", fields: { id, conflicts: "yes" } }]
        if (undone instanceof Error) return { text: undone.message, isError: true, offers }
        if (!undone.undone) return { text: describeUndo(row.id, undone), isError: true }
        texts.push(describeUndo(row.id, undone))
      }
      return { text: texts.length > 1 ? `Took back the dismissal of ${texts.length} entries.` : texts.join() }
    },
  ],
  dismiss: [
    "Dismissing…",
    async ({ ledger, form }) => {
      const ids = form.getAll("id")
      if (ids.length === 0) throw new Error("Tick the entries that you want to dismiss.")
      return { text: describeDismissal(ledger, dismiss(ledger, ids)), offers: [undoOf(ids)] }
    },
  ],
  stop: [
    "Stopping it…",
    async (asked) => {
      if (!isActive(rowOf(asked))) throw new Error("It has ended already.")
      return { text: (await stopRuns(asked.ledger, [idOf(asked)])).map(describeStop).join() }
    },
  ],
  reply: [
    "Sending your reply…",
    async (asked) => {
      const [row, text] = [rowOf(asked), replyText(asked.form)]
      await startCommand(asked, row, ["reply", text], () => replyTo(asked.ledger, row, text))
      return { text: "Your reply has been sent.", sent: asked.form.get("draft") ?? undefined, lastsMs: 5000 }
    },
  ],
  rebase: [
    "Starting the rebase…",
    async (asked) => {
      const row = await findChange(asked.ledger, idOf(asked))
      await startCommand(asked, row, ["rebase"], () =>
        row.kind === "backlog" ? waitingChangeOf(row) : rebaseOf(asked.ledger, row),
      )
      return { text: "The rebase was started.", lastsMs: 5000 }
    },
  ],
  resume: [
    "Resuming it…",
    async (asked) => {
      const row = rowOf(asked)
      await startCommand(asked, row, ["resume"], () =>
        (row.kind === "backlog" ? resumable : resumeOf)(asked.ledger, row),
      )
      return { text: "It was resumed.", lastsMs: 5000 }
    },
  ],
  limit: ["Saving…", ({ ledger, form }) => setDailyLimit(ledger.env, form)],
  panel: ["At work…", ({ ledger, form }) => actOnPanel(ledger.env, form)],
}

export function actionOf(ledger: Ledger, form: URLSearchParams): Action {
  const name = form.get("action") ?? ""
  const found = Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : undefined
  if (!found) throw new Error(`There is no action "${name}".`)
  const [busy, run] = found
  return { busy, run: (report) => run({ ledger, form, report }) }
}

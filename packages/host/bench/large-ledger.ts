import { type Ledger, newRunID } from "@agent-perks/ledger"

const ROWS = 200_000
const SPAN_MS = 90 * 86_400_000

/** Adds 200,000 runs of jobs, spread over 90 days, a tenth of which need a person. `jobs` has the ids that they share. */
export function fill(ledger: Ledger, jobs: string[] = ["job"]): void {
  const insert = `INSERT OR IGNORE INTO runs (id, stage, at, kind, name, ref, directory, session, cost, attention, record)
    VALUES (?, 'ended', ?, 'job', ?, ?, ?, ?, 0.01, ?, ?)`
  ledger.transaction(() => {
    for (let index = 0; index < ROWS; index++) {
      const at = Math.round(Date.now() - SPAN_MS * (1 - index / ROWS))
      const [name, directory, sessionID] = [`job ${index % 23}`, `/srv/project-${index % 7}`, `ses_${index}`]
      const outcome = index % 10 === 0 ? "failed" : "done"
      const record = { at: new Date(at).toISOString(), kind: "job", name, directory, sessionID, outcome }
      const handoff = `${"All is well. ".repeat(30)}ticket${index}`
      const text = JSON.stringify({ ...record, reason: "The agent answered.", handoff })
      const attention = outcome === "failed" ? "needed" : null
      ledger.query(insert, newRunID(), at, name, jobs[index % jobs.length], directory, sessionID, attention, text)
    }
  })
}

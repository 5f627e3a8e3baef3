import { columns, oneLine, plain } from "@agent-perks/system"
import type { Tick } from "./job.ts"
import type { JobView, listJobs } from "./view.ts"

const short = (text: string): string => oneLine(text, 200)

function renderTick({ at, outcome, reason, gate, alert, sessionID, cost }: Tick): string {
  const details = [gate && `gate: ${gate}`, alert && `alert: ${alert}`, sessionID, cost && `$${cost}`].filter(Boolean)
  return `${at.slice(0, 19)}Z ${outcome}: ${short(reason)}${details.length > 0 ? ` (${details.join(", ")})` : ""}`
}

export function renderJob(job: JobView): string {
  const { missed, max_daily_cost: cap, pause_after_failures: failures } = job.policy
  const pausing = failures ? `pauses after ${failures} failures` : "never pauses"
  const rows: [string, string | undefined | string[]][] = [
    ["id", job.id],
    ["name", job.name],
    ["status", `${job.status} (${job.once ? "one-off " : ""}${job.kind}, timeout ${job.timeout} s)`],
    ["schedule", `${job.cron}: ${job.meaning}`],
    ["next", job.next],
    ["can fire", job.can_fire ? `yes (${job.backend})` : "NO"],
    ["last woken", job.last_woken],
    ["prompt", job.prompt && short(job.prompt)],
    ["checklist", job.checklist.map(short)],
    ["gate", Object.entries(job.gate).map(([key, value]) => `${key}: ${short(String(value))}`)],
    ["check", job.check],
    ["works", job.in_place ? "in the checkout itself" : "in a clone, where git allows it"],
    ["agent", job.agent],
    ["model", job.model],
    ["saved", job.env.join(", ")],
    ["policy", `missed runs: ${missed}; $${job.spent_today} spent today${cap ? ` of $${cap}` : ""}; ${pausing}`],
    ["notes", job.notes && short(job.notes)],
    ["ticks", [...(job.last?.outcome === "skipped" ? [job.last] : []), ...job.recent].map(renderTick)],
    ["note", job.caveats],
    ["PROBLEM", job.problems],
  ]
  const lines = rows.flatMap(([label, value]) => [value || []].flat().map((line, index) => [index ? "" : label, line]))
  return plain(columns(lines))
}

export function renderList({ jobs, unreadable }: Awaited<ReturnType<typeof listJobs>>, withProject = false): string {
  const rows = jobs.map(({ id, status, cron, next = "-", last, name, directory }) => {
    return [id, status, cron, next, last?.outcome ?? "-", name, withProject ? directory : ""]
  })
  const head = ["ID", "STATUS", "CRON", "NEXT", "LAST", "NAME", withProject ? "PROJECT" : ""]
  const none = withProject ? "There are no jobs." : "This project has no jobs."
  return plain([jobs.length > 0 ? columns([head, ...rows]) : none, ...unreadable].join("\n"))
}

import { endMarker, parseCommand } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import { type Progress, type RunResult, runUnattended } from "@agent-perks/runs"
import { clip, type Env } from "@agent-perks/system"
import { type Job, titleOf } from "../job.ts"
import type { Verdict } from "./gate.ts"
import { pluginsFor } from "./plugins.ts"

const NOTES_CHARACTERS = 2000
/** On any line that it begins, since a model often goes on to explain. */
const FAILED = /^[ *_`]*JOB_FAILED[*_`]*(?::(.*)|[ .]*$)/m

const UNATTENDED = "This is a scheduled run. Nobody is there to answer a question or to approve anything."
const SAY_FAILED =
  "If the task could not be done, or something that it depends on failed, end with a line of its own: JOB_FAILED: <the reason>"
const SAY_QUIET = "If nothing needs the user's attention, end with a line of its own: ROUTINE_OK"
const SAY_NOTES = `To remember something for the next run, put it in your last reply between <notes> and </notes>, before the final line. That replaces the earlier notes, and holds ${NOTES_CHARACTERS} characters.`

function instructionsFor(job: Job, fileItems: string[]): string {
  const routine = job.kind === "routine"
  const items = [...job.checklist.map((item) => `- ${item}`), ...fileItems]
  // A goal or a loop has its own ways to end.
  const endings = parseCommand(job.prompt ?? "") ? [] : [routine && SAY_QUIET, SAY_FAILED]
  const checklist = items.length > 0 && `The checklist:\n${items.join("\n")}`
  return [UNATTENDED, checklist, routine && SAY_NOTES, ...endings].filter(Boolean).join("\n\n")
}

/** Reads the markers, from the model's own text. What it says of itself can make an outcome worse, or quiet; never better. */
export function judge(result: RunResult, routine: boolean): RunResult & { notes?: string } {
  const pattern = /<notes>((?:(?!<notes>)[\s\S])*?)<\/notes>/gi
  const [own = "", safe = ""] = [result.ownText, result.safeText].map((text) => text.replace(pattern, "").trim())
  // From the stored text, in which VibeGuard's placeholders, which the next session would not know, are restored.
  const written = routine ? [...result.text.matchAll(pattern)].at(-1)?.[1]?.trim() : undefined
  const notes = written && clip(written, NOTES_CHARACTERS)
  if (result.outcome !== "done") return result
  if (FAILED.test(own)) {
    const why = FAILED.exec(safe)?.[1]?.trim() || clip(safe, 500)
    return { ...result, outcome: "failed", reason: `The agent reported a failure: ${why}` }
  }
  if (routine && endMarker(own, /ROUTINE_OK/))
    return { ...result, notes, outcome: "quiet", reason: "Nothing to report." }
  // An alert that only said "done" would keep the finding from the user.
  return { ...result, notes, reason: (result.reason === "The agent answered." && clip(safe, 1500)) || result.reason }
}

export interface AgentRun {
  env: Env
  config: PerksConfig
  verdict: Verdict
  maxCost?: number
  signal: AbortSignal
  onProgress(progress: Progress): void
  onCost(total: number): void
}

export async function runAgent(
  job: Job,
  { env, config, verdict, ...rest }: AgentRun,
): Promise<ReturnType<typeof judge>> {
  const { directory, agent, model, session, state } = job
  const notes = state.notes ? [{ label: "the notes that you left in an earlier run", text: state.notes }] : []
  const result = await runUnattended({
    ...{ directory, agent, model, ...rest },
    starter: { kind: "job", name: job.name ?? job.id },
    prompt: job.prompt ?? "Work through the checklist.",
    instructions: instructionsFor(job, verdict.items),
    outside: [...verdict.outside, ...notes],
    timeoutMs: job.timeout * 1000,
    title: titleOf(job),
    sessionID: session === "fresh" ? undefined : session === "reuse" ? state.sessionID : session,
    plugins: pluginsFor(config, job.prompt).urls,
    // The runner lays these over our own variables, none of which may show through.
    env: { ...Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined])), ...env },
  })
  return judge(result, job.kind === "routine")
}

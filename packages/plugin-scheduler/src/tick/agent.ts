import { endMarker } from "@agent-perks/builtin"
import { parseCommand } from "@agent-perks/config"
import { executeRun, type RunRequest, type RunResult } from "@agent-perks/runs"
import { clip } from "@agent-perks/system"
import { type Job, titleOf } from "../job.ts"
import type { GateResult } from "./gate.ts"

const NOTES_CHARACTERS = 2000
/** The marker may start any line, not only the last, because a model often adds an explanation after it. */
const FAILED_MARKER = /^[ *_`]*JOB_FAILED[*_`]*(?::(.*)|[ .]*$)/m

const UNATTENDED_INSTRUCTION = "This is a scheduled run. Nobody is there to answer a question or to approve anything."
const FAILURE_INSTRUCTION =
  "If the task could not be done, or something that it depends on failed, end with a line of its own: JOB_FAILED: <the reason>"
const QUIET_INSTRUCTION = "If nothing needs the user's attention, end with a line of its own: ROUTINE_OK"
const NOTES_INSTRUCTION = `To remember something for the next run, put it in your last reply between <notes> and </notes>, before the final line. That replaces the earlier notes, and holds ${NOTES_CHARACTERS} characters.`

function instructionsFor(job: Job, fileItems: string[]): string {
  const routine = job.kind === "routine"
  const items = [...job.checklist.map((item) => `- ${item}`), ...fileItems]
  // A goal or a loop has end markers of its own, so it is not told about these.
  const markers = parseCommand(job.prompt ?? "") ? [] : [routine && QUIET_INSTRUCTION, FAILURE_INSTRUCTION]
  const checklist = items.length > 0 && `The checklist:\n${items.join("\n")}`
  return [UNATTENDED_INSTRUCTION, checklist, routine && NOTES_INSTRUCTION, ...markers].filter(Boolean).join("\n\n")
}

/** Applies `JOB_FAILED`, `ROUTINE_OK` and `<notes>` from the model's reply. They change only a result that is `done`. */
export function applyMarkers(result: RunResult, routine: boolean): RunResult & { notes?: string } {
  const pattern = /<notes>((?:(?!<notes>)[\s\S])*?)<\/notes>/gi
  const [own = "", safe = ""] = [result.ownText, result.safeText].map((text) => text.replace(pattern, "").trim())
  // Notes come from `result.text`, where VibeGuard's placeholders are restored. The next session could not resolve them.
  const written = routine ? [...result.text.matchAll(pattern)].at(-1)?.[1]?.trim() : undefined
  const notes = written && clip(written, NOTES_CHARACTERS)
  if (result.outcome !== "done") return result
  if (FAILED_MARKER.test(own)) {
    const why = FAILED_MARKER.exec(safe)?.[1]?.trim() || clip(safe, 500)
    return { ...result, outcome: "failed", code: "failed", reason: `The agent reported a failure: ${why}` }
  }
  if (routine && endMarker(own, /ROUTINE_OK/))
    return { ...result, notes, outcome: "quiet", code: "quiet", reason: "Nothing to report." }
  // The reply becomes the reason, because an alert that only said "done" would hide what the agent found.
  return { ...result, notes, reason: (result.code === "answered" && clip(safe, 1500)) || result.reason }
}

type AgentOptions = Pick<RunRequest, "env" | "maxCost" | "replyMaxCost" | "signal" | "onProgress" | "interpret">

export function runAgent(job: Job, gateResult: GateResult, options: AgentOptions): Promise<RunResult> {
  const { directory, agent, model, session, state } = job
  const notes = state.notes ? [{ label: "the notes that you left in an earlier run", text: state.notes }] : []
  return executeRun({
    ...options,
    directory,
    agent,
    model,
    check: job.check,
    id: state.tick?.run,
    subject: { kind: "job", name: titleOf(job), id: job.id },
    place: job.in_place ? "in-place" : "clone",
    starter: { kind: "job", name: job.name ?? job.id },
    prompt: job.prompt ?? "Work through the checklist.",
    instructions: instructionsFor(job, gateResult.items),
    outside: [...gateResult.outside, ...notes],
    timeoutMs: job.timeout * 1000,
    title: titleOf(job),
    sessionID: session === "fresh" ? undefined : session === "reuse" ? state.sessionID : session,
  })
}

import { type BuiltinContext, endMarker, lastLine } from "@agent-perks/builtin"
import type { Place } from "@agent-perks/config"
import { checkTask, digest, type Prompt, type Stop, type TaskPolicy, type Turn } from "@agent-perks/driver"
import { parseDuration, tailOf } from "@agent-perks/system"
import { AFTER_WAIT, CHANGE_COURSE, CONTINUE, checkFailed } from "./prompts.ts"
import type { Goal, State } from "./state.ts"
import { digestTree } from "./tree.ts"

const COMPLETE = /\[goal: ?complete\]/
const MARKER = /\[goal: ?(blocked|wait)(?:[: ] ?([^\]]{0,300}))?\]/
const BLOCKED = /[*_`]*\[goal: ?blocked(?:[: ] ?([^\]]{0,300}))?\][*_`:]*(.*)/gi
const LIST_ITEM = /^ *([-*•]|\w[.)]|\**Option)\s/m
/** Remembering this many turns is enough to notice an agent that goes back and forth between a few. */
const REMEMBERED_TURNS = 6
/** After this many waits, a wait uses up a turn like any other. */
const FREE_WAITS = 20

export function readMarker(text: string): { kind: string; detail: string } | undefined {
  if (endMarker(text, COMPLETE, { standalone: true })) return { kind: "complete", detail: "" }
  // Models often give their reason after the blocked marker, on the same line.
  const blocked = /^[\s*_`]*\[goal: ?(blocked)\][*_`]*[:\s–—-]+(.+)$/i.exec(lastLine(text))
  const [kind, detail = ""] = endMarker(text, MARKER) ?? blocked?.slice(1) ?? []
  return kind ? { kind: kind.toLowerCase(), detail } : undefined
}

/** The whole question before the marker, from the stored text, in which VibeGuard's placeholders are restored. */
function whyBlocked({ reply: { text } }: Turn): string {
  // What follows the marker's line is another plugin's, such as a signature.
  const marker = [...text.matchAll(BLOCKED)].at(-1)
  const paragraphs = (text.slice(0, marker?.index) + (marker?.slice(1).join("") ?? "")).trim().split(/\n\s*\n/)
  // A question may follow a list of options, which in turn follows the sentence that introduces it.
  let first = paragraphs.length - 1
  while (first > 0 && (LIST_ITEM.test(paragraphs[first - 1] ?? "") || paragraphs[first]?.search(LIST_ITEM) === 0))
    first--
  return tailOf(paragraphs.slice(first).join("\n").trim(), 1500) || "The agent gave no reason."
}

function waitFor(detail: string, state: State): Prompt {
  const [, amount = "1", unit = "m"] = /(\d+(?:\.\d+)?)\s*(ms|[smhd])?/i.exec(detail) ?? []
  // Each wait that follows another is at least twice as long, so that waiting cannot become polling.
  state.waitMs = Math.max(parseDuration(amount + unit) ?? 0, 1000, state.waitMs * 2)
  return {
    prompt: AFTER_WAIT,
    status: "Goal: the wait is over",
    waitMs: state.waitMs,
    free: state.waits++ < FREE_WAITS,
  }
}

/** Why a turn made no progress, if it made none. */
async function findStall(state: State, turn: Turn, place: Place, signal: AbortSignal): Promise<string | undefined> {
  const worked = turn.toolCalls.size > 0
  if (worked) state.tree = await digestTree(place, signal)
  const what = worked ? [...turn.toolCalls].sort().join() : turn.reply.ownText.replace(/\s+/g, " ")
  const signature = digest(`${state.tree} ${what}`)
  const repeated = state.recent.includes(signature)
  state.recent = [...state.recent, signature].slice(-REMEMBERED_TURNS)
  if (repeated) return "repeated an earlier one with nothing changed"
  const threshold = state.settings.no_progress_threshold
  return turn.outputTokens < threshold ? `wrote fewer than ${threshold} tokens` : undefined
}

async function verify({ opencode, config }: BuiltinContext, goal: Goal, signal: AbortSignal): Promise<Prompt | Stop> {
  const { state } = goal
  if (!state.check) return { outcome: "done", reason: "The agent says so. No --check was set." }
  // The session looks idle while the check runs, so the user is told what is going on.
  opencode.toast("Goal", `Running the check: ${state.check}`)
  const { passed, summary, tail, report } = await checkTask(goal, state.check, config, signal)
  state.failure = passed ? undefined : report
  return passed
    ? { outcome: "done", reason: `${summary}.\n${tail}`.trim() }
    : { prompt: checkFailed(report), status: `Goal: not done, ${summary}` }
}

export function createDecider(context: BuiltinContext): TaskPolicy<State>["decide"] {
  return async function decide(goal, turn, { signal, unsent }) {
    const { state } = goal
    const marker = readMarker(turn.reply.ownText)
    if (marker?.kind === "blocked") return { outcome: "blocked", reason: whyBlocked(turn) }
    if (marker?.kind === "wait") return waitFor(marker.detail, state)
    state.waitMs = 0

    const next =
      marker?.kind === "complete"
        ? await verify(context, goal, signal)
        : (unsent ?? { prompt: CONTINUE, status: "Goal: continuing" })
    // A reply to the user's own message, or one that waits for a subagent, may well be short without being a stall.
    if ("outcome" in next || turn.author === "user" || turn.leftWorkRunning) return next
    const stall = await findStall(state, turn, context.config, signal)
    state.stalls = stall ? state.stalls + 1 : 0
    if (state.stalls >= state.settings.no_progress_turns)
      return {
        outcome: "stalled",
        reason: `No progress for ${state.stalls} turn${state.stalls === 1 ? "" : "s"}. The last ${stall}.`,
      }
    return stall ? { ...next, prompt: `${CHANGE_COURSE}\n\n${next.prompt}` } : next
  }
}

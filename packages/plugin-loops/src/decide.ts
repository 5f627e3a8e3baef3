import type { BuiltinContext } from "@agent-perks/builtin"
import { checkTask, type Prompt, type Stop, type TaskPolicy } from "@agent-perks/driver"
import { tailOf } from "@agent-perks/system"
import { reminder, stepLabel } from "./prompts.ts"
import { resolveStep } from "./resolve-step.ts"
import { isReview, type Step } from "./settings.ts"
import { type Loop, type State, workBefore } from "./state.ts"
import { ALL_DONE, enterStep } from "./transition.ts"

/**
 * The agent can change files after `loop_done`, so the loop's last check and its `--check` run when the turn has ended. An
 * earlier step's check does not, since it may hold only at that step, as "the new test fails" does.
 */
async function verify(
  { config, opencode }: BuiltinContext,
  loop: Loop,
  signal: AbortSignal,
): Promise<Prompt | Stop | undefined> {
  const { state } = loop
  const { steps, visits } = state
  const last = steps.findLastIndex((step, index) => step.check && visits[index])
  const reviewed = steps.findLastIndex((step, index) => isReview(step) && visits[index])
  const checks = [
    [steps[last]?.check, last],
    [state.check, reviewed < 0 ? state.at : reviewed],
  ] as const
  for (const [command, owner] of checks) {
    const result = command ? await checkTask(loop, command, config, signal) : undefined
    if (!result || result.passed) continue
    const index = isReview(steps[owner] as Step) ? workBefore(steps, owner) : owner
    const step = steps[index] as Step
    state.ending = undefined
    if ((visits[index] ?? 0) >= step.max_visits)
      return {
        outcome: "needs-you",
        reason: `At the end, ${result.summary}, and the step "${step.name}" has no visit left.`,
      }
    visits[index] = (visits[index] ?? 0) + 1
    enterStep(loop, index, await resolveStep(opencode, step, loop.selection))
    return {
      status: `Loop ${loop.name}: not done, ${result.summary}`,
      prompt: `The loop is not done: its check fails on the files as you left them. Fix the cause, not the check.\n\n${result.report}\n\n${reminder(loop)}`,
    }
  }
  return undefined
}

/** The first line says how the review and the check went. What the reviewer had asked for follows it. */
function describeDone({ state: { path, findings }, lastCheck }: Loop, ending: string): string {
  const rounds = path.filter((entry) => entry.endsWith(" (changes asked)")).length
  const asked = rounds > 0 ? `asked for changes ${rounds === 1 ? "once" : `${rounds} times`}, and then ` : ""
  const review = path.some((entry) => entry.endsWith(" (approved)")) && `The reviewer ${asked}approved.`
  const evidence = [review, lastCheck?.passed && `${lastCheck.summary}.`].filter(Boolean)
  const first = [evidence.length > 0 && ending === ALL_DONE ? "" : ending, ...evidence].filter(Boolean).join(" ")
  const found = findings.filter((text) => !text.includes("<check_output>")).map((text) => tailOf(text, 500))
  return [first, ...(rounds > 0 ? found.map((text) => `The reviewer had found: ${text}`) : [])].join("\n")
}

/** A loop changes its step in tool calls, so a turn that ends has either ended the loop or left a step unfinished. */
export function createDecider(context: BuiltinContext): TaskPolicy<State>["decide"] {
  return async function decide(loop, turn, { signal }) {
    const { state } = loop
    const { ending } = state
    if (ending?.outcome === "done")
      return (await verify(context, loop, signal)) ?? { ...ending, reason: describeDone(loop, ending.reason) }
    if (ending) return ending
    // A turn that only answered the user's own message, or that waits for a subagent, does not use up a nudge.
    if (turn.author !== "user" && !turn.leftWorkRunning && state.nudges++ >= state.maxNudges) {
      const words = turn.lastWords && ` It said: ${tailOf(turn.lastWords, 400)}`
      return {
        outcome: "needs-you",
        reason: `The agent went idle at ${stepLabel(state)}, and ${state.maxNudges} nudges did not move it.${words}`,
      }
    }
    return {
      status: `Loop ${loop.name}: still at ${stepLabel(state)}`,
      prompt: `You stopped without leaving the step. Finish it, or call loop_done with blocked if you cannot.\n\n${reminder(loop)}`,
    }
  }
}

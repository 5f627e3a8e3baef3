import { describeProgress, describeStatus } from "@agent-perks/driver"
import { type Definition, isReview, type Step } from "./settings.ts"
import type { Loop, State } from "./state.ts"

const outline = (steps: Step[]): string => steps.map(({ name }) => name).join(" → ")

/** This text must not change while a loop runs, or the provider's prompt cache is lost. */
export function loopBlock({ name, state }: Loop): string {
  return [
    `<loop_task>\n${state.task.replace(/<(\/?loop_task)/gi, "&lt;$1")}\n</loop_task>`,
    `You are doing the task above in the loop "${name}", whose steps are: ${outline(state.steps)}.`,
    "Do only the current step, which the latest step message gives. When it is done, call loop_next, alone, to advance, or loop_next with a step's name to go back to it.",
    ...(state.check ? [`This command must pass at the end:\n<loop_check>\n${state.check}\n</loop_check>`] : []),
    "After the last step call loop_done. If only the user can take the work further, call loop_done with blocked. The user may be away, so ask for no confirmation.",
  ].join("\n")
}

export function stepLabel({ at, steps }: State): string {
  return at < 0 ? "before its first step" : `step ${at + 1} of ${steps.length}, "${steps[at]?.name}"`
}

function howToLeave({ at, steps }: State): string {
  return `When this step is done, call ${at === steps.length - 1 ? "loop_done" : "loop_next"}.`
}

export function reminder({ state }: Loop): string {
  if (state.ending) return "The loop has ended. Give the user a short final report."
  if (state.at < 0) return "Call loop_next to enter the loop's first step."
  return `The loop is at ${stepLabel(state)}.\n\n${state.briefing}\n\n${howToLeave(state)}`
}

export function keep({ state }: Loop): string {
  const wish = state.steps[state.at]?.compaction
  return `A loop is running. Keep what each step so far found, decided and changed, and what is left. ${typeof wish === "string" ? wish : ""}`.trim()
}

/** The path taken, and the steps with their visits. */
export function describe(loop: Loop): string {
  const { task, steps, at, visits, path } = loop.state
  const rows = steps.map((step, index) => {
    const mark = index === at && loop.status !== "ended" ? "▶" : visits[index] ? "●" : "○"
    const notes = [
      isReview(step) && "review",
      step.reviewer ?? step.agent,
      step.model_swap,
      visits[index] && `${visits[index]} of ${step.max_visits} visits`,
    ]
    return `  ${mark} ${step.name}  ${notes.filter(Boolean).join(", ")}`.trimEnd()
  })
  return [
    `Loop ${loop.name} ${describeStatus(loop)}: ${task}`,
    `Path: ${path.join(" → ") || "not begun"}`,
    ...rows,
    ...describeProgress(loop),
  ].join("\n")
}

export function listLoops(definitions: Record<string, Definition>): string {
  const lines = Object.entries(definitions).map(
    ([name, { description, steps }]) => `${name}: ${outline(steps)}${description ? `\n  ${description}` : ""}`,
  )
  return lines.join("\n")
}

export const REOPENED = "Your result has been looked at, and this message asks for more. Do that as part of this step."

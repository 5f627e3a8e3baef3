import type { TaskPolicy } from "@agent-perks/driver"
import { tailOf } from "@agent-perks/system"
import { reminder, stepLabel } from "./prompts.ts"
import type { State } from "./state.ts"

/** A loop changes its step in tool calls, so a turn that ends has either ended the loop or left a step unfinished. */
export const decide: TaskPolicy<State>["decide"] = async (loop, turn) => {
  const { state } = loop
  if (state.ending) return state.ending
  // A turn that only answered the user's own message does not use up a nudge.
  if (turn.author !== "user" && state.nudges++ >= state.maxNudges) {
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

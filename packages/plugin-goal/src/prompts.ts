import type { Goal } from "./state.ts"

/** This text must not change while a goal runs, or the provider's prompt cache is lost. */
export function objectiveBlock({ name, state: { check } }: Goal): string {
  return [
    `<goal_objective>\n${name.replace(/<(\/?goal_objective)/gi, "&lt;$1")}\n</goal_objective>`,
    "The user has set the goal above, and may be away. Work towards it without asking for confirmation. You will be prompted to go on until you end a reply with one of these, alone on its last line:",
    `[goal:complete] when you have verified that the whole goal is met. Do not weaken a test or a check to get there.${check ? ` This command is then run, and must pass:\n<goal_check>\n${check}\n</goal_check>` : ""}`,
    "[goal:blocked] when only the user can take it further. Say just before it what you need.",
    "[goal:wait 5m] when you can only wait for something outside, such as a build. Give the time in s, m or h, and do not poll.",
  ].join("\n")
}

export const BEGIN = "That is now the goal in <goal_objective>. Its flags are limits that are enforced for you. Begin."
export const CONTINUE =
  "Go on with the goal in <goal_objective>: take the next concrete step. If it is met, or you are stuck, end with the marker for that, alone on the last line."
export const CHANGE_COURSE =
  "Your last turn made no progress. Try something different, or end with [goal:blocked] and say what you need."
export const AFTER_WAIT = "The wait is over. See whether what you waited for has happened, and go on with the goal."
export const KEEP =
  "A goal is being worked on. Keep what is done, what was tried and failed, what is left, and the next step."

export function checkFailed(report: string): string {
  return `The goal is not complete: its check failed. Fix the cause, not the check.\n\n${report}`
}

export function reminder({ handoff, state: { failure } }: Goal): string {
  return [
    `${CONTINUE} Do not start over.`,
    ...(handoff ? [`Where you left off:\n${handoff}`] : []),
    ...(failure ? [`The last check failed: ${failure}`] : []),
  ].join("\n\n")
}

export const ANSWERED = "The words after /goal resume are the user's answer to you."
export const REOPENED =
  "Your result has been looked at, and this message asks for more. Do that, keep the goal in <goal_objective> met, and end with a marker as before."

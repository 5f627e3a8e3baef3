import { headOf, oneLine } from "@agent-perks/system"

const SUBJECT_WIDTH = 72

/** The line by which a commit names its run. */
export const trailerOf = (run: string): string => `Perks-Run: ${run}`

const wrapped = (text: string): string => text.replace(/(?=.{73})(.{1,72}) +/g, "$1\n")

/** The task's first sentence as the subject, and the whole task below it if there is more. `note` follows that. */
export function commitMessage(task: string, run: string, note?: string): string {
  const text = headOf(task.trim(), 2000)
  const [first = ""] = text.split(/\n|(?<=\w{3}[.!?]) (?=[A-Z])/, 1)
  const subject = oneLine(first.replace(/(?<!\.)[.:]$/, ""), SUBJECT_WIDTH) || "Apply the agent's change"
  const rest = subject.endsWith("…") ? text : text.slice(first.length).trim()
  return [subject, wrapped(rest), wrapped(note ?? ""), `${trailerOf(run)}\n`].filter(Boolean).join("\n\n")
}

import { entriesOf, type Git, headOf, oneLine } from "@agent-perks/system"

const SUBJECT_WIDTH = 72

/** The line by which a commit names its run. */
export const trailerOf = (run: string): string => `Perks-Run: ${run}`

const TRAILERS = /(?:\nPerks-Run: \w+)+\s*$/

/** The runs that a commit's message names, oldest first. A task's commit has several once it holds further work. */
export const runsOf = (message: string): string[] => TRAILERS.exec(message)?.[0].match(/(?<=: )\w+/g) ?? []

export const withEarlierRuns = (message: string, runs: string[]): string =>
  message.replace(TRAILERS, (own) => runs.map((run) => `\n${trailerOf(run)}`).join("") + own)

const wrapped = (text: string): string => text.replace(/(?=.{73})(.{1,72}) +/g, "$1\n")

/** The task's first sentence as the subject, and the whole task below it if there is more. `note` follows that. */
export function commitMessage(task: string, run: string, note?: string): string {
  const text = headOf(task.trim(), 2000)
  const [first = ""] = text.split(/\n|(?<=\w{3}[.!?]) (?=[A-Z])/, 1)
  const subject = oneLine(first.replace(/(?<!\.)[.:]$/, ""), SUBJECT_WIDTH) || "Apply the agent's change"
  const rest = subject.endsWith("…") ? text : text.slice(first.length).trim()
  return [subject, wrapped(rest), wrapped(note ?? ""), `${trailerOf(run)}\n`].filter(Boolean).join("\n\n")
}

/** A commit on a backlog's branch. One that the user has made there names no run. */
export interface Joined {
  commit: string
  parent: string
  message: string
  run?: string
}

/** The commits from `base` to `tip`, oldest first. */
export async function commitsBetween(git: Git, base: string, tip: string): Promise<Joined[]> {
  const flags = ["-z", "--reverse", "--first-parent", "--no-show-signature", "--format=%H %P%n%B"]
  return entriesOf(await git(["log", ...flags, `${base}..${tip}`])).map((entry) => {
    const [commit = "", parent = ""] = entry.split(/\s/, 2)
    const message = entry.slice(entry.indexOf("\n") + 1)
    return { commit, parent, message, run: runsOf(message).at(-1) }
  })
}

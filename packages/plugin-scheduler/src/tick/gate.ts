import { resolve } from "node:path"
import { readText } from "@agent-perks/config"
import type { OutsideText } from "@agent-perks/runs"
import { clip, type Env, type ProcessResult, runProcess, type Store, shellArgv } from "@agent-perks/system"
import { z } from "zod"
import type { Job } from "../job.ts"
import { workFile } from "../paths.ts"
import { strictStore } from "../store.ts"
import { localTime } from "../zone.ts"
import { changesBetween, snapshot } from "./files.ts"

const OUTPUT_BYTES = 16 * 1024 * 1024
const SHOWN_CHARACTERS = 50_000

const cursorSchema = z.object({ at: z.string(), output: z.string(), files: z.record(z.string(), z.string()) }).partial()
/** What the gate saw before the last successful run. */
export type Cursor = z.output<typeof cursorSchema>
export const openCursor = (id: string): Store<Cursor> =>
  strictStore(workFile(id, "cursor.json"), cursorSchema, () => ({}))

export interface Verdict {
  /** Why there is nothing to do. Unset, there is work. */
  idle?: string
  outside: OutsideText[]
  /** The open items of the checklist file. */
  items: string[]
  /** To be saved only after a successful run, so that a failed one meets the same work again. */
  cursor: Cursor
}

export function withinActiveHours({ gate, timezone }: Pick<Job, "gate" | "timezone">, at: number): boolean {
  if (!gate.active_hours) return true
  const [from = "", to = ""] = gate.active_hours.split("-").map((time) => time.padStart(5, "0"))
  const time = localTime(timezone, at).slice(11, 16)
  return from < to ? time >= from && time < to : time >= from || time < to
}

/** All that is not a heading, a comment, a rule, an empty bullet, or a ticked item with what is indented under it. */
export function openItems(markdown: string): string[] {
  let tickedAt = Number.POSITIVE_INFINITY
  return markdown
    .replace(/<!--[\s\S]*?(-->|$)/g, "")
    .split(/\r\n?|\n/)
    .filter((line) => {
      const indent = line.search(/\S/)
      if (indent < 0) return false
      const [, box, rest = ""] = /^(?:(?:[-*+]|\d+[.)])(?:\s+|$))?(?:\[(x|\s?)\])?(.*)$/is.exec(line.trim()) ?? []
      const ticked = box?.toLowerCase() === "x"
      if (indent > tickedAt && (box === undefined || ticked)) return false
      tickedAt = ticked ? indent : Number.POSITIVE_INFINITY
      return !ticked && !/^\s*#+(\s|$)/.test(line) && /[^\s*_=-]/.test(rest)
    })
    .map((line) => line.trimEnd())
}

async function runCommand(command: string, job: Job, env: Env, signal?: AbortSignal): Promise<ProcessResult> {
  const options = { cwd: job.directory, env, signal, timeoutMs: job.timeout * 1000, maxBytes: OUTPUT_BYTES }
  const result = await runProcess(shellArgv(command), options)
  const { exitCode, timedOut, truncated } = result
  const said = `${result.stderr.trim()}\n${result.stdout.trim()}`.trim()
  // grep exits with 1, and says nothing, when it finds nothing.
  if (!timedOut && !truncated && (exitCode === 0 || (exitCode === 1 && !said))) return result
  const ended = exitCode === null ? "was ended by a signal" : `exited with ${exitCode}`
  const how = timedOut ? `did not end within ${job.timeout} s` : truncated ? "printed over 16 MiB" : ended
  throw new Error(`\`${clip(command, 200)}\` ${how}. ${clip(said, 1000)}`.trim())
}

const shown = (text: string): string =>
  text.length > SHOWN_CHARACTERS ? `${clip(text, SHOWN_CHARACTERS)}\n(cut: it has ${text.length} characters)` : text

/** Decides, with no model, whether there is work. Any one source is enough. One that fails throws, whatever the others say. */
export async function checkGate(job: Job, jobEnv: Env, signal?: AbortSignal): Promise<Verdict> {
  const { command, output_of, files, checklist_file } = job.gate
  const before = openCursor(job.id).read()
  const env = { ...jobEnv, PERKS_JOB_ID: job.id, PERKS_LAST_SUCCESS: before.at ?? job.created }
  const verdict: Verdict = { outside: [], items: [], cursor: { at: new Date().toISOString() } }
  const idle: string[] = []
  const found = (label: string, text: string): unknown => verdict.outside.push({ label, text: shown(text) })

  if (command) {
    const { stdout, stderr } = await runCommand(command, job, env, signal)
    if (stdout.trim()) found("the output of this routine's gate command", stdout)
    else idle.push(`the command printed nothing${stderr.trim() && ` (on stderr: ${clip(stderr.trim(), 300)})`}`)
  }
  if (output_of) {
    const { stdout } = await runCommand(output_of, job, env, signal)
    verdict.cursor.output = Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(stdout))).toString("hex")
    if (verdict.cursor.output === before.output) idle.push("the output has not changed")
    else found("the changed output of the command that this routine watches", stdout)
  }
  if (files) {
    verdict.cursor.files = snapshot(job.directory, files)
    const changes = changesBetween(before.files ?? {}, verdict.cursor.files)
    if (changes.length > 0) found("the files that have changed since the last successful run", changes.join("\n"))
    else idle.push(`none of ${Object.keys(verdict.cursor.files).length} files has changed`)
  }
  if (checklist_file) {
    verdict.items = readChecklist(job)
    if (verdict.items.length === 0) idle.push(`${checklist_file} has no open item`)
  }

  const work = verdict.outside.length + verdict.items.length > 0
  if (!work && idle.length === 0 && !job.prompt && job.checklist.length === 0) idle.push("the checklist is empty")
  return work || idle.length === 0 ? verdict : { ...verdict, idle: `Nothing to do: ${idle.join("; ")}.` }
}

export function readChecklist({ directory, gate }: Job): string[] {
  if (!gate.checklist_file) return []
  const text = readText(resolve(directory, gate.checklist_file))
  if (text === undefined) throw new Error(`The checklist ${gate.checklist_file} does not exist.`)
  const items = openItems(text)
  if (items.join("\n").length > SHOWN_CHARACTERS)
    throw new Error(`The open items of ${gate.checklist_file} have over ${SHOWN_CHARACTERS} characters.`)
  return items
}

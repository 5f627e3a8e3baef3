import { resolve } from "node:path"
import { runConfined } from "@agent-perks/builtin"
import { loadConfig, readText } from "@agent-perks/config"
import type { OutsideText } from "@agent-perks/runs"
import { clip, type Env, type ProcessResult, type Store, shellArgv } from "@agent-perks/system"
import { z } from "zod"
import { jobEnvironment } from "../environment.ts"
import type { Job } from "../job.ts"
import { workFile } from "../paths.ts"
import { strictStore } from "../store.ts"
import { localTime } from "../zone.ts"
import { changesBetween, snapshot } from "./files.ts"

const OUTPUT_BYTES = 16 * 1024 * 1024
const MAX_MODEL_CHARACTERS = 50_000

const cursorSchema = z.object({ at: z.string(), output: z.string(), files: z.record(z.string(), z.string()) }).partial()
/** What the gate saw before the last successful run. */
export type Cursor = z.output<typeof cursorSchema>
export const openCursor = (env: Env, id: string): Store<Cursor> =>
  strictStore(workFile(env, id, "cursor.json"), cursorSchema, () => ({}))

export interface GateResult {
  /** Why there is nothing to do. It is unset when there is work. */
  idle?: string
  /** What the gate found. The model receives it as untrusted data. */
  outside: OutsideText[]
  /** The open items of the checklist file. */
  items: string[]
  /** The cursor is saved only after a successful run, so that the work of a failed run is found again. */
  cursor: Cursor
}

export function withinActiveHours({ gate, timezone }: Pick<Job, "gate" | "timezone">, at: number): boolean {
  if (!gate.active_hours) return true
  const [from = "", to = ""] = gate.active_hours.split("-").map((time) => time.padStart(5, "0"))
  const time = localTime(timezone, at).slice(11, 16)
  return from < to ? time >= from && time < to : time >= from || time < to
}

/** Returns every line except headings, comments, rules, empty bullets, and ticked items with the text indented under them. */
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
  const result = await runConfined(await loadConfig({ directory: job.directory, env }), shellArgv(command), options)
  const { exitCode, timedOut, truncated } = result
  const output = `${result.stderr.trim()}\n${result.stdout.trim()}`.trim()
  // grep exits with 1, and prints nothing, when it finds nothing.
  if (!timedOut && !truncated && (exitCode === 0 || (exitCode === 1 && !output))) return result
  const ended = exitCode === null ? "was ended by a signal" : `exited with ${exitCode}`
  const how = timedOut ? `did not end within ${job.timeout} s` : truncated ? "printed over 16 MiB" : ended
  throw new Error(`\`${clip(command, 200)}\` ${how}. ${clip(output, 1000)}`.trim())
}

const clipForModel = (text: string): string =>
  text.length > MAX_MODEL_CHARACTERS
    ? `${clip(text, MAX_MODEL_CHARACTERS)}\n(cut: it has ${text.length} characters)`
    : text

/** Decides without a model whether there is work. One source with work is enough, but any source that fails throws. */
export async function checkGate(env: Env, job: Job, signal?: AbortSignal): Promise<GateResult> {
  const { command, output_of, files, checklist_file } = job.gate
  const before = openCursor(env, job.id).read()
  const gateEnv = { ...jobEnvironment(env, job.id), PERKS_JOB_ID: job.id, PERKS_LAST_SUCCESS: before.at ?? job.created }
  const result: GateResult = { outside: [], items: [], cursor: { at: new Date().toISOString() } }
  const idle: string[] = []
  const addWork = (label: string, text: string): unknown => result.outside.push({ label, text: clipForModel(text) })

  if (command) {
    const { stdout, stderr } = await runCommand(command, job, gateEnv, signal)
    if (stdout.trim()) addWork("the output of this routine's gate command", stdout)
    else idle.push(`the command printed nothing${stderr.trim() && ` (on stderr: ${clip(stderr.trim(), 300)})`}`)
  }
  if (output_of) {
    const { stdout } = await runCommand(output_of, job, gateEnv, signal)
    result.cursor.output = Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(stdout))).toString("hex")
    if (result.cursor.output === before.output) idle.push("the output has not changed")
    else if (before.output === undefined && !stdout.trim()) idle.push("the watched command has printed nothing yet")
    else addWork("the changed output of the command that this routine watches", stdout)
  }
  if (files) {
    result.cursor.files = snapshot(job.directory, files)
    const changes = changesBetween(before.files ?? {}, result.cursor.files)
    if (changes.length > 0) addWork("the files that have changed since the last successful run", changes.join("\n"))
    else idle.push(`none of ${Object.keys(result.cursor.files).length} files has changed`)
  }
  if (checklist_file) {
    result.items = readChecklist(job)
    if (result.items.length === 0) idle.push(`${checklist_file} has no open item`)
  }

  const hasWork = result.outside.length + result.items.length > 0
  if (!hasWork && idle.length === 0 && !job.prompt && job.checklist.length === 0) idle.push("the checklist is empty")
  return hasWork || idle.length === 0 ? result : { ...result, idle: `Nothing to do: ${idle.join("; ")}.` }
}

export function readChecklist({ directory, gate }: Job): string[] {
  if (!gate.checklist_file) return []
  const text = readText(resolve(directory, gate.checklist_file))
  if (text === undefined) throw new Error(`The checklist ${gate.checklist_file} does not exist.`)
  const items = openItems(text)
  if (items.join("\n").length > MAX_MODEL_CHARACTERS)
    throw new Error(`The open items of ${gate.checklist_file} have over ${MAX_MODEL_CHARACTERS} characters.`)
  return items
}

import { processRunner } from "@agent-perks/builtin"
import type { Env } from "@agent-perks/system"
import { fillRequest } from "../fill/request.ts"
import { commandValues, prepareCommand } from "../fill/shell.ts"
import { fill, type Lookup } from "../fill/template.ts"
import type { Owner } from "../format/parse.ts"
import type { ActionOf } from "../format/schema.ts"

const MAX_OUTPUT_BYTES = 64 * 1024
const CUT = `\n[cut at ${MAX_OUTPUT_BYTES} bytes]`

/** The only variables that a command inherits. `PERKS_UNATTENDED` stops the `perks` CLI from changing anything. */
const INHERITED = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "PERKS_UNATTENDED"]

/** An action that runs a command or sends a request. */
export type ExternalAction = ActionOf<"shell" | "http">

export interface Call {
  owner: Owner
  lookup: Lookup
  /** What a command reads on stdin, as JSON. */
  input: unknown
  env: Env
  /** The project in whose sandbox a command runs, if it has one. */
  directory: string
  /** The timeout to use if the action does not set one. */
  timeoutMs: number
  signal?: AbortSignal
}

/** A command exited with a code other than 0, or was killed. */
export class ExitError extends Error {
  readonly exitCode: number | null
  /** Its stderr, or else its stdout. */
  readonly output: string
  constructor(exitCode: number | null, stdout: string, stderr: string) {
    const ending = exitCode === null ? "was stopped" : `exited with ${exitCode}`
    super([`the command ${ending}`, stdout.trim(), stderr.trim()].filter(Boolean).join("\n"))
    this.exitCode = exitCode
    this.output = stderr.trim() || stdout.trim()
  }
}

async function runCommand(action: ActionOf<"shell">, call: Call): Promise<string> {
  const { owner, env, signal } = call
  const timeoutMs = action.timeoutMs ?? call.timeoutMs
  const command = prepareCommand(action.command)
  const result = await processRunner(call.directory)(["/bin/sh", "-c", command.script], {
    cwd: owner.folder,
    env: {
      ...Object.fromEntries(INHERITED.map((name) => [name, env[name]])),
      ...Object.fromEntries(Object.entries(action.env ?? {}).map(([name, value]) => [name, fill(value, call)])),
      ...commandValues(command, call.lookup),
      PERKS_PROJECT: owner.project,
    },
    stdin: JSON.stringify(call.input),
    maxBytes: MAX_OUTPUT_BYTES,
    timeoutMs,
    signal,
  })
  if (result.timedOut) throw new Error(`the command was stopped after ${timeoutMs} ms\n${result.stdout}`.trim())
  if (result.exitCode !== 0) throw new ExitError(result.exitCode, result.stdout, result.stderr)
  return result.stdout + (Buffer.byteLength(result.stdout) >= MAX_OUTPUT_BYTES ? CUT : "")
}

async function readCapped(response: Response): Promise<string> {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk)
    size += chunk.length
    if (size > MAX_OUTPUT_BYTES) break
  }
  return Buffer.concat(chunks).toString("utf8", 0, MAX_OUTPUT_BYTES) + (size > MAX_OUTPUT_BYTES ? CUT : "")
}

async function send(action: ActionOf<"http">, call: Call): Promise<string> {
  const { url, ...request } = fillRequest(action, call)
  const timeoutMs = action.timeoutMs ?? call.timeoutMs
  const deadline = AbortSignal.timeout(timeoutMs)
  const signal = AbortSignal.any(call.signal ? [deadline, call.signal] : [deadline])
  try {
    // A redirect could take the values and the headers to another host.
    const response = await fetch(url, { ...request, signal, redirect: "manual" })
    const body = await readCapped(response)
    if (response.ok) return body
    const redirect = response.headers.has("location") ? " (redirects are not followed)" : ""
    throw new Error(`the server answered ${response.status}${redirect}\n${body}`.trim())
  } catch (error) {
    throw deadline.aborted ? new Error(`the request was stopped after ${timeoutMs} ms`) : error
  }
}

/** Resolves to a command's stdout or a response's body, and rejects on any failure. */
export function runAction(action: ExternalAction, call: Call): Promise<string> {
  return action.type === "shell" ? runCommand(action, call) : send(action, call)
}

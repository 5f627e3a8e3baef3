import { appendFileSync, closeSync, existsSync, openSync, readSync } from "node:fs"
import { dirname } from "node:path"
import { clip, type Env, fileSize, makePrivateFolder, plain, rotateLog } from "@agent-perks/system"
import { logFile } from "./paths.ts"

export const LOG_BYTES = 4 * 1024 * 1024
const CHUNK_BYTES = 64 * 1024

/** Appends an entry. Lines after the first are indented, so that logged text cannot imitate another entry. */
export function writeLog(env: Env, id: string, label: string, text: string): void {
  const file = logFile(env, id)
  makePrivateFolder(dirname(file))
  rotateLog(file, LOG_BYTES, `${file}.1`)
  const body = plain(clip(text.trim(), 20_000)).replaceAll("\n", "\n    ")
  appendFileSync(file, `${new Date().toISOString()} ${label}: ${body}\n`, { mode: 0o600 })
}

/** The last lines of a job's log, at most `maxBytes` of them. It reads from the end, so the log's size does not matter. */
export function tailLog(env: Env, id: string, lines: number, maxBytes = 2 * LOG_BYTES): string {
  const chunks: Buffer[] = []
  let [bytes, newlines] = [0, 0]
  for (const file of [logFile(env, id), `${logFile(env, id)}.1`].filter(existsSync)) {
    const descriptor = openSync(file, "r")
    for (let end = fileSize(file); end > 0 && newlines <= lines && bytes < maxBytes; ) {
      const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, end, maxBytes - bytes))
      end -= chunk.length
      bytes += readSync(descriptor, chunk, 0, chunk.length, end)
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) newlines++
      chunks.unshift(chunk)
    }
    closeSync(descriptor)
  }
  const found = Buffer.concat(chunks).toString().trimEnd().split("\n")
  if (bytes >= maxBytes) found[0] = `… (only the last ${maxBytes} bytes are shown)`
  return plain(found.slice(-lines).join("\n"))
}

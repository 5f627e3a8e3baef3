import { appendFileSync, closeSync, existsSync, openSync, readSync, renameSync, statSync } from "node:fs"
import { dirname } from "node:path"
import { clip, makePrivateFolder, plain, tryLock } from "@agent-perks/system"
import { inScheduler, logFile } from "./paths.ts"

export const LOG_BYTES = 4 * 1024 * 1024
const CHUNK_BYTES = 64 * 1024

const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0

function rotate(file: string): void {
  const release = tryLock(inScheduler("rotate.lock"))
  if (release && sizeOf(file) >= LOG_BYTES) renameSync(file, `${file}.1`)
  release?.()
}

/** Adds an entry. Its further lines are indented, so that no text can pass for an entry of ours. */
export function writeLog(id: string, label: string, text: string): void {
  const file = logFile(id)
  makePrivateFolder(dirname(file))
  if (sizeOf(file) >= LOG_BYTES) rotate(file)
  const body = plain(clip(text.trim(), 20_000)).replaceAll("\n", "\n    ")
  appendFileSync(file, `${new Date().toISOString()} ${label}: ${body}\n`, { mode: 0o600 })
}

/** The last lines of a job's log, at most `maxBytes` of them. It reads from the end, so the log's size does not matter. */
export function tailLog(id: string, lines: number, maxBytes = 2 * LOG_BYTES): string {
  const chunks: Buffer[] = []
  let [bytes, breaks] = [0, 0]
  for (const file of [logFile(id), `${logFile(id)}.1`].filter(existsSync)) {
    const descriptor = openSync(file, "r")
    for (let end = sizeOf(file); end > 0 && breaks <= lines && bytes < maxBytes; ) {
      const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, end, maxBytes - bytes))
      end -= chunk.length
      bytes += readSync(descriptor, chunk, 0, chunk.length, end)
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) breaks++
      chunks.unshift(chunk)
    }
    closeSync(descriptor)
  }
  const found = Buffer.concat(chunks).toString().trimEnd().split("\n")
  if (bytes >= maxBytes) found[0] = `… (only the last ${maxBytes} bytes are shown)`
  return plain(found.slice(-lines).join("\n"))
}

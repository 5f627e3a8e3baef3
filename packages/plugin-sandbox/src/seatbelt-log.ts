// On macOS the system logs what Seatbelt refuses. Linux has no such log, and the library's stand-in for one is part of the filter that
// forbids all Unix sockets, a command's own too.

import { startMacOSSandboxLogMonitor } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js"

/** Calls `onRefused` with each file that a command of this process's sandbox was not allowed to write. It returns what stops it. */
export function watchRefusedWrites(onRefused: (path: string) => void): () => void {
  function onViolation({ line }: { line: string }): void {
    const path = /\bdeny\(\d+\) file-write\S* (\/.*)$/.exec(line)?.[1]
    if (path && !path.startsWith("/dev/")) onRefused(path)
  }
  return startMacOSSandboxLogMonitor(onViolation, undefined, (command) => command)
}

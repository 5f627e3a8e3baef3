// Notes which test files start OpenCode, so that only those have to be repeated on the other line.

import { appendFileSync, existsSync, readFileSync } from "node:fs"
import { join } from "node:path"

/**
 * If `PERKS_TEST_STARTS` names a file, appends a line of JSON to it for a home in which OpenCode has run.
 * The count comes from OpenCode's log, where each process has an id, so it includes those that the code under test started.
 */
export function noteStarts(home: string): void {
  const notes = process.env.PERKS_TEST_STARTS
  const log = join(home, ".local/share/opencode/log/opencode.log")
  if (!notes || !existsSync(log)) return
  // OpenCode 2 also logs a call of `--version`, which starts nothing.
  const ids = readFileSync(log, "utf8").match(/(?<=^timestamp=\S+ level=\w+ run=)\w+\b(?!.*--version)/gm)
  if (ids) appendFileSync(notes, `${JSON.stringify({ file: Bun.main, starts: new Set(ids).size })}\n`)
}

import { stripVTControlCharacters } from "node:util"
import { messageOf } from "./system/errors.ts"

/** Prints `data` as JSON when `--json` was given, and otherwise as `toText` words it. */
export function print<Data>(data: Data, json: boolean | undefined, toText: (data: Data) => string): void {
  process.stdout.write(`${json ? JSON.stringify(data, null, 2) : toText(data)}\n`)
}

/** Text without control characters, so that a model's or a stranger's words cannot drive the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "")
}

/** Rows as left-aligned columns. */
export function columns(rows: readonly (readonly string[])[]): string {
  const widths: number[] = []
  for (const row of rows)
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length)
  return rows
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n")
}

/**
 * Runs a command-line program. A throw becomes one line on stderr and exit code 1. The process ends when `main` does,
 * whatever timers a plugin has left, so a command that serves must not resolve until it stops.
 */
export async function runCli(main: () => Promise<unknown>): Promise<never> {
  // A reader such as `head` may close the pipe early.
  process.stdout.on("error", () => process.exit())
  try {
    await main()
  } catch (error) {
    process.stderr.write(`perks: ${messageOf(error)}\n`)
    process.exitCode = 1
  }
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
  )
  process.exit()
}

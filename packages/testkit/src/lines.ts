// Which OpenCode the tests run, and how it is started.

import { execFileSync } from "node:child_process"
import { createRequire } from "node:module"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"

/** OpenCode's major version. */
export type Line = 1 | 2

const { PERKS_TEST_OPENCODE: named, PERKS_TEST_LINE: wanted } = process.env

function defaultLine(): Line {
  // Only OpenCode 2 prints a `v` before its number.
  if (named)
    return /\bv\d/.test(execFileSync(named, ["--version"], { encoding: "utf8", env: { HOME: tmpdir() } })) ? 2 : 1
  if (wanted && wanted !== "1" && wanted !== "2") throw new Error(`PERKS_TEST_LINE is ${wanted}. Set it to 1 or 2.`)
  return wanted === "1" ? 1 : 2
}

/** The line of a sandbox that names none: that of the binary in `PERKS_TEST_OPENCODE`, or else `PERKS_TEST_LINE`, or else 2. */
export const OPENCODE_LINE: Line = defaultLine()

/** The real OpenCode of a line: the one that `PERKS_TEST_OPENCODE` names, or else the one installed with this package. */
export function binaryOf(line: Line): string {
  if (named && line === OPENCODE_LINE) return named
  const [name, file] =
    line === 1 ? ["opencode-ai", "opencode.exe"] : [`@opencode/cli-${process.platform}-${process.arch}`, "opencode"]
  return join(dirname(createRequire(import.meta.url).resolve(`${name}/package.json`)), "bin", file)
}

export const OPENCODE_BIN: string = binaryOf(OPENCODE_LINE)

/** These subcommands of OpenCode 2, like its TUI, start a background service that would outlive the sandbox. */
const USES_SERVICE = ["run", "models", "session", "api"]

export function commandLine(line: Line, args: string[]): string[] {
  const [first = "-"] = args
  const usesService = first.startsWith("-") || USES_SERVICE.includes(first)
  if (line === 1 || !usesService || args.some((arg) => /^--(server|standalone|version)$/.test(arg)))
    return [binaryOf(line), ...args]
  const end = args.includes("--") ? args.indexOf("--") : args.length
  return [binaryOf(line), ...args.slice(0, end), "--standalone", ...args.slice(end)]
}

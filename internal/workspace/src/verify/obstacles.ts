// Tells a check that fails because of the code from one that could never pass in a workspace, whatever the agent did.

import { existsSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import type { CheckResult } from "@agent-perks/builtin"
import type { Check } from "@agent-perks/ledger"
import { escapeRegex, findProgram, shellArgv } from "@agent-perks/system"
import type { ClonePlan, Shell } from "../clone.ts"
import { isUnder } from "../trees.ts"

/** Its message names the cause and the remedy. */
export class ObstacleError extends Error {
  readonly check: Check
  constructor(message: string, check: Check) {
    super(message)
    this.check = check
  }
}

interface Scene extends Pick<ClonePlan, "checkout" | "ignored" | "copied"> {
  shell: Shell
  clone: string
}

const MISSING =
  /not found|no such file|cannot (find|open|load)|can't (find|open)|ENOENT|no module named|(not|failed to|unable to) (resolve|load|open|find)|does not exist|missing/i
const UNSET = /not (set|defined)|unset|undefined|missing|required|must be|KeyError|unbound|parameter/i
const PROGRAM_NOT_FOUND = /(?:^|: )([\w.+-]+): (?:command )?not found$|command not found: ([\w.+-]+)$/m

const mentions = (line: string, word: string): boolean =>
  new RegExp(`(?<![\\w-])${escapeRegex(word)}(?![\\w-])`).test(line)

function missingProgram(command: string, output: string, { shell }: Scene): string | undefined {
  const [, inBash, name = inBash] = PROGRAM_NOT_FOUND.exec(output) ?? []
  const found = name && findProgram(name, shell.config.env)
  if (found)
    return `${name} cannot be found in a workspace. Yours is in ${dirname(found)}: list that folder in sandbox.allow_read, or in .worktreeinclude if it lies in the project.`
  // A program that a script of the project calls may be one that the agent is to add.
  if (name && command.trim().split(/\s/)[0] === name) return `There is no program ${name}. Correct the check.`
  const [, unknown] = /^Unknown command: "(.+)"$/m.exec(output) ?? []
  return unknown && mentions(command, unknown) ? `There is no command "${unknown}". Correct the check.` : undefined
}

function missingFile(command: string, lines: string[], { ignored, copied, clone }: Scene): string | undefined {
  const complaints = lines.filter((line) => MISSING.test(line))
  const lacking = ignored.find((path) => {
    if (copied.some((other) => isUnder(path, other)) || existsSync(join(clone, path))) return false
    if (/(^|\/)(__pycache__|coverage|tmp|\.\w*_?cache)$|\.log$/.test(path)) return false
    const name = basename(path)
    // A name such as `build` is also a word, so it counts only as part of a path or of a module's name.
    const asPath = new RegExp(`[/'"]${escapeRegex(name.replace(/(?<=.)\.\w+$/, ""))}[/.'"]|\\s${escapeRegex(name)}[/:]`)
    return complaints.some((line) => asPath.test(` ${line.replaceAll(clone, "")}`) || command.includes(`${path}/`))
  })
  return (
    lacking &&
    `It needs ${lacking}, which git ignores, so a workspace lacks it. List it in .worktreeinclude, or have workspace.setup in tfcode.json make it.`
  )
}

async function missingVariable(command: string, lines: string[], { shell }: Scene): Promise<string | undefined> {
  const complaints = [command, ...lines.filter((line) => UNSET.test(line))].join("\n")
  const named = Object.entries(shell.config.env).flatMap(([name, value]) =>
    value && /^[A-Z][A-Z\d_]{2,}$/.test(name) && mentions(complaints, name) ? name : [],
  )
  if (named.length === 0 || process.platform === "win32") return undefined
  const script = named.map((name) => `test -n "$${name}" || echo ${name}`).join("\n")
  const [name] = (await shell.run(shellArgv(script), { timeoutMs: 60_000 })).stdout.split("\n")
  return name && `It needs $${name}, which the sandbox keeps from commands. List that name in sandbox.allow_env.`
}

/** Why a check that has failed on the starting commit cannot work in a workspace, if it cannot. */
export async function findObstacle(command: string, result: CheckResult, scene: Scene): Promise<string | undefined> {
  if (result.timedOut)
    return "If it watches for changes, give a command that runs once. If it needs longer, raise workspace.check_minutes."
  const lines = result.wholeOutput.slice(-100_000).split("\n")
  return (
    missingProgram(command, result.output, scene) ||
    missingFile(command, lines, scene) ||
    missingVariable(command, lines, scene)
  )
}

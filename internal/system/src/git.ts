// The one way in which Perks runs git.

import type { Env } from "./folders.ts"
import { runProcess } from "./process.ts"

/** Runs git, and returns its output without the last newline. It throws if git fails. */
export type Git = (args: string[], options?: GitOptions) => Promise<string>

export interface GitOptions {
  /** What starts git, such as the sandbox. Default: `runProcess`. */
  run?: typeof runProcess
  stdin?: string
  /** Variables to add. */
  env?: Env
  /** Exit codes, besides 0, that are an answer and not a failure. */
  accept?: number[]
  /** Settings whose values must stay off the command line, where every user of the machine could read them. */
  secrets?: [key: string, value: string][]
  /** Default: 30 minutes. */
  timeoutMs?: number
  signal?: AbortSignal
  /** Only so many bytes of the output are wanted. Without this, an output that cannot be returned whole is an error. */
  firstBytes?: number
  encoding?: BufferEncoding
  /** Overrides none of the user's settings and variables. This is only for asking git what they are. */
  asConfigured?: boolean
}

const MAX_OUTPUT_BYTES = 2 ** 29

/** No hook or monitor runs, nothing is tidied in the background, and paths are never quoted. */
const SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false"]
  .concat("core.untrackedCache=false", "core.quotePath=false", "core.safecrlf=false")
  .concat("gc.auto=0", "maintenance.auto=false")
  .flatMap((setting) => ["-c", setting])

/** These point git at another repository, as they do when Perks is started from a git hook. */
const LOCATING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX|ALTERNATE_OBJECT_DIRECTORIES)$/

export const withoutGitLocation = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !LOCATING.test(name)))

/** Git in the folder `cwd`. The options of each call are laid over the `defaults`. */
export function gitIn(cwd: string, base: Env, defaults: GitOptions = {}): Git {
  return async function git(args, given = {}) {
    const options = { ...defaults, ...given }
    const { run = runProcess, accept = [], secrets = [], timeoutMs = 30 * 60_000, firstBytes, stdin, signal } = options
    const passed = secrets.map(([key], index) => `--config-env=${key}=PERKS_GIT_VALUE_${index}`)
    const values = Object.fromEntries(secrets.map(([, value], index) => [`PERKS_GIT_VALUE_${index}`, value]))
    const [settings, inherited] = options.asConfigured ? [[], base] : [SETTINGS, withoutGitLocation(base)]
    const env = { ...inherited, LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0", ...defaults.env, ...given.env, ...values }
    const how = {
      cwd,
      env,
      stdin,
      signal,
      timeoutMs,
      encoding: options.encoding,
      maxBytes: firstBytes ?? MAX_OUTPUT_BYTES,
    }
    const { exitCode, stdout, stderr, truncated } = await run(["git", ...settings, ...passed, ...args], how)
    if (truncated && !firstBytes) throw new Error(`git ${args[0]} printed too much`)
    if (exitCode !== 0 && !accept.includes(exitCode ?? -1))
      throw new Error(`git ${args[0]} failed: ${stderr.trim().slice(-500)}`)
    return stdout.replace(/\n$/, "")
  }
}

/** The entries of a listing that git has made with `-z`. */
export const entriesOf = (listing: string): string[] => listing.split("\0").filter(Boolean)

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`

/** A setting as `git config -z` lists it, which is its key, a newline and its value, as the lines of a settings file. */
export function configEntry(entry: string): string {
  const [, section, subsection, key, value = "true"] =
    /^([^.]+)\.(?:([^\n]*)\.)?([^.\n]+)(?:\n([\s\S]*))?$/.exec(entry) ?? []
  return `[${section}${subsection === undefined ? "" : ` ${quoted(subsection)}`}]\n\t${key} = ${quoted(value)}\n`
}

import { type Env, runProcess } from "@agent-perks/system"

/** Runs git, and returns its output without the last newline. It throws if git fails. */
export type Git = (args: string[], options?: GitOptions) => Promise<string>

interface GitOptions {
  stdin?: string
  env?: Env
  /** Exit codes, besides 0, that are an answer and not a failure. */
  accept?: number[]
  /** Settings whose values must stay off the command line, where every user of the machine could read them. */
  secrets?: [key: string, value: string][]
}

const TIMEOUT_MS = 30 * 60_000
const MAX_OUTPUT_BYTES = 2 ** 29

/** No hook or monitor runs, nothing is tidied in the background, and paths are never read as patterns or quoted. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.splitIndex=false",
  "core.untrackedCache=false",
]
  .concat("core.quotePath=false", "core.safecrlf=false", "gc.auto=0", "maintenance.auto=false")
  .flatMap((setting) => ["-c", setting])

/** These point git at another repository, as they do when Perks is started from a git hook. */
const LOCATING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX|ALTERNATE_OBJECT_DIRECTORIES)$/

export const withoutGitLocation = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !LOCATING.test(name)))

export function gitIn(cwd: string, base: Env, own: Env = {}): Git {
  return async function git(args, { stdin, env: more, accept = [], secrets = [] } = {}) {
    const passed = secrets.map(([key], index) => `--config-env=${key}=PERKS_GIT_VALUE_${index}`)
    const values = Object.fromEntries(secrets.map(([, value], index) => [`PERKS_GIT_VALUE_${index}`, value]))
    const env = { ...withoutGitLocation(base), LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0", ...own, ...more, ...values }
    const options = { cwd, env, stdin, timeoutMs: TIMEOUT_MS, maxBytes: MAX_OUTPUT_BYTES }
    const { exitCode, stdout, stderr, truncated } = await runProcess(["git", ...SETTINGS, ...passed, ...args], options)
    if (truncated) throw new Error(`git ${args[0]} printed too much`)
    if (exitCode !== 0 && !accept.includes(exitCode ?? -1))
      throw new Error(`git ${args[0]} failed: ${stderr.trim().slice(-500)}`)
    return stdout.replace(/\n$/, "")
  }
}

/** The entries of a listing that was made with `-z`. */
export const entriesOf = (listing: string): string[] => listing.split("\0").filter(Boolean)

/** Whether a path, as git lists it, is `folder` or lies in it. */
export const isUnder = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`)

export const PERKS_EMAIL = "perks@localhost"

/** Makes a commit that no branch points to yet. It is never signed, since nobody is there to unlock a key. */
export function commitTree(git: Git, tree: string, parent: string, message: string): Promise<string> {
  const identity = { NAME: "Perks", EMAIL: PERKS_EMAIL }
  const env = Object.fromEntries(
    ["AUTHOR", "COMMITTER"].flatMap((role) =>
      Object.entries(identity).map(([part, value]) => [`GIT_${role}_${part}`, value]),
    ),
  )
  return git(["commit-tree", "--no-gpg-sign", "-p", parent, tree], { stdin: message, env })
}

/** Merges two trees, each of which is a change to the commit `base`. It touches no file and no index. */
export async function mergeTrees(
  git: Git,
  base: string,
  trees: string[],
): Promise<{ merged: string; conflicts: string[] }> {
  // Both sides are given the base as their parent, so that the merge has that base whatever either history holds.
  const sides = await Promise.all(trees.map((tree) => commitTree(git, tree, base, "A side of a merge")))
  const flags = ["--write-tree", "-z", "--name-only", "--no-messages"]
  const [merged = "", ...conflicts] = entriesOf(await git(["merge-tree", ...flags, ...sides], { accept: [1] }))
  return { merged, conflicts }
}

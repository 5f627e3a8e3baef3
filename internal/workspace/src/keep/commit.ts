// Commits a change as the user, and leaves their staged and unstaged work as it was.

import { spawnSync } from "node:child_process"
import { cpSync, existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type Env, entriesOf, gitIn, messageOf, runProcess, tailOf, withoutGitLocation } from "@agent-perks/system"
import type { Checkout, Status } from "../checkout.ts"
import { mergeTrees, pathsIn } from "../merge.ts"
import { trailerOf } from "../message.ts"
import { changedEntries, type Entry, listed, listOf, writeEntries } from "../trees.ts"
import { Refusal } from "./refusal.ts"

const HOOK_CHARACTERS = 6000

/** What is to become one commit. Its `message` names the `run`. `made` is that commit, once it is known to exist. */
export type Part = Record<"run" | "base" | "tip" | "message", string> & { made?: string }

export interface CommitPlan {
  /** The commit that the user is on. */
  parent: string
  /** The tree of the user's files before the keep. */
  files: string
  parts: Part[]
  /** The flags that have to stay on the entries of the user's index. */
  overlooked: Status["overlooked"]
}

/** The index as a file of our own, with the times by which git knows that it need not read a file. */
function copyOfIndex({ indexFile }: Checkout, folder: string): Env {
  const copy = join(folder, crypto.randomUUID())
  if (existsSync(indexFile)) cpSync(indexFile, copy, { preserveTimestamps: true })
  return { GIT_INDEX_FILE: copy }
}

/** What changes in the user's index when their commit goes from `from` to the tree `to`, and where what they have staged conflicts. */
async function indexChanges(
  checkout: Checkout,
  folder: string,
  from: string,
  to: string,
): Promise<[Entry[], string[]]> {
  const { git } = checkout
  const [entries, staged] = await Promise.all([
    changedEntries(git, from, to),
    git(["diff-index", "--cached", "-z", "--name-only", from]),
  ])
  if (entriesOf(staged).length === 0) return [entries, []]
  const index = await git(["write-tree"], { env: copyOfIndex(checkout, folder) })
  const { merged, conflicts } = await mergeTrees(git, from, [index, to])
  const paths = pathsIn(conflicts)
  return [(await changedEntries(git, index, merged)).filter(({ path }) => !paths.includes(path)), paths]
}

async function treeWith({ git }: Checkout, tree: string, { base, tip }: Part): Promise<string> {
  const { merged, conflicts } = await mergeTrees(git, base, [tree, `${tip}^{tree}`])
  if (conflicts.length === 0) return merged
  const paths = pathsIn(conflicts)
  const advice = "Commit that first, or keep it without --commit."
  throw new Refusal(
    "builds-on-uncommitted",
    `It builds on work that you have not committed, in: ${listed(paths)}. ${advice}`,
    paths,
  )
}

/** Refuses, before any file is touched, if the commits could not hold the agent's change alone. */
export async function refuseIfEntangled(
  checkout: Checkout,
  folder: string,
  { parent, parts }: CommitPlan,
): Promise<void> {
  const lock = `${checkout.indexFile}.lock`
  if (existsSync(lock)) throw new Refusal("git-busy", `Another git is at work. If none is, delete ${lock}`)
  let tree = `${parent}^{tree}`
  for (const part of parts) tree = await treeWith(checkout, tree, part)
  const [, paths] = await indexChanges(checkout, folder, parent, tree)
  if (paths.length > 0)
    throw new Refusal(
      "conflict",
      `It conflicts with what you have staged in: ${listed(paths)}. Commit or unstage that first.`,
      paths,
    )
}

/** A hook may ask a question, and a key may need its passphrase. What they print goes to stderr, to leave stdout for JSON. */
const inTerminal: typeof runProcess = async ([program, ...args], { cwd, env }) => {
  const { status } = spawnSync(program, args, { cwd, env, stdio: [0, 2, 2] })
  return { exitCode: status, stdout: "", stderr: "its output is above", timedOut: false, truncated: false }
}

/** A hook's complaints are what the user needs next, and are longer than git's own errors. */
const captured: typeof runProcess = async (argv, options) => {
  const result = await runProcess(argv, options)
  if (result.exitCode === 0) return result
  throw new Error(`git commit failed: ${tailOf((result.stdout + result.stderr).trim(), HOOK_CHARACTERS)}`)
}

export interface Committer {
  env: Env
  /** Whether git may use this process's terminal. */
  hasTerminal?: boolean
  /** Called whenever a part has got its `made`. */
  onCommit(): void
}

/**
 * A hook that formats files often ends with `git add`, which stages the user's unfinished edits in them too. A file that had
 * such edits has then nothing left that is uncommitted. `env` names the index of the commit.
 */
async function refuseIfSwallowed({ git }: Checkout, plan: CommitPlan, rewritten: string[], env: Env): Promise<void> {
  const own = new Set(pathsIn(await changedEntries(git, plan.parent, plan.files)))
  if (!rewritten.some((path) => own.has(path))) return
  await git(["update-index", "-q", "--refresh"], { env, accept: [1] })
  const left = new Set(entriesOf(await git(["diff-index", "-z", "--name-only", "HEAD"], { env })))
  const paths = rewritten.filter((path) => own.has(path) && !left.has(path))
  if (paths.length === 0) return
  const advice = "Commit or stash that first, or keep it without --commit."
  const what = `A hook of yours adds your own uncommitted work to the commit, in: ${listed(paths)}.`
  throw new Refusal("commit-failed", `${what} ${advice}`, paths)
}

/** Makes the commits with `git commit`, so that the user's identity, signing and hooks apply. It returns warnings. */
export async function makeCommits(
  checkout: Checkout,
  folder: string,
  plan: CommitPlan,
  who: Committer,
): Promise<string[]> {
  const { git, root } = checkout
  const env = copyOfIndex(checkout, folder)
  const asUser = gitIn(root, withoutGitLocation(who.env), {
    asConfigured: true,
    env: { ...env, LC_ALL: who.env.LC_ALL },
    run: who.hasTerminal ? inTerminal : captured,
  })
  const readHead = async (): Promise<string[]> => (await git(["rev-parse", "HEAD^{tree}", "HEAD"])).split("\n")
  const warnings: string[] = []
  let [tree = ""] = await readHead()
  for (const part of plan.parts) {
    const wanted = await treeWith(checkout, tree, part)
    if (wanted === tree) continue
    await git(["read-tree", "--reset", "-i", "--no-sparse-checkout", wanted], { env })
    writeFileSync(join(folder, "message"), part.message)
    await asUser(["commit", "--quiet", "--cleanup=whitespace", `--file=${join(folder, "message")}`]).catch((error) => {
      const advice =
        "Give another message with -m if that is the cause, or keep it without --commit and commit it yourself."
      throw new Refusal("commit-failed", `${messageOf(error)}\n${advice}`)
    })
    ;[tree = "", part.made] = await readHead()
    who.onCommit()
    if (tree === wanted) continue
    const rewritten = pathsIn(await changedEntries(git, wanted, tree))
    await refuseIfSwallowed(checkout, plan, rewritten, env)
    warnings.push(`A hook of yours has changed the commit, in: ${listed(rewritten)}`)
  }
  return warnings
}

/** Those commits of a plan that have been made, oldest first, and whether the last of them is among those. */
export async function madeCommits({ git }: Checkout, { parent, parts }: CommitPlan): Promise<[string[], boolean]> {
  const log = entriesOf(
    await git(["log", "-z", "--reverse", "--first-parent", "--no-show-signature", "--format=%H %B", `${parent}..HEAD`]),
  )
  // A hook may have rewritten the message, so its trailer serves only where a kill came before `made` was saved.
  const isOf = ({ run, made }: Part, entry: string): boolean =>
    (made !== undefined && entry.startsWith(made)) || entry.includes(trailerOf(run))
  const made = parts.map((part) => log.find((entry) => isOf(part, entry))?.split(" ", 1)[0])
  return [made.flatMap((commit) => commit ?? []), made.at(-1) !== undefined]
}

/** Brings the user's index into step with their new commit `head`. It can be repeated. */
export async function advanceIndex(checkout: Checkout, folder: string, plan: CommitPlan, head: string): Promise<void> {
  const [entries] = await indexChanges(checkout, folder, plan.parent, `${head}^{tree}`)
  await writeEntries(checkout.git, entries, "after", {})
  const written = new Set(entries.flatMap(({ path, after }) => (after ? path : [])))
  for (const [flag, paths] of Object.entries(plan.overlooked))
    await checkout.git(["update-index", `--${flag}`, "-z", "--stdin"], {
      stdin: listOf(paths.filter((path) => written.has(path))),
    })
}

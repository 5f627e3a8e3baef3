// Pushes a run's change to a forge. This runs in the user's repository, outside the agent's reach, and moves no ref there.

import type { Change } from "@agent-perks/ledger"
import { type Env, type Git, gitIn } from "@agent-perks/system"
import { mergeTrees, pathsIn } from "./merge.ts"
import { changedEntries, commitTree, type Entry, isSubmodule, PERKS_EMAIL } from "./trees.ts"

export interface Destination {
  url: string
  /** The value of the `Authorization` header. */
  authorization: string
  branch: string
  /** The branch that the change is for. Default: the remote's default branch. */
  target?: string
}

export interface ChangedFile {
  path: string
  /** Both are empty where the file does not exist. */
  before: string
  after: string
}

/** A commit that is ready to be pushed. */
export interface Proposal {
  target: string
  /** Whether it had to be moved, because the run started from commits that the remote's branch does not have. */
  wasMoved: boolean
  push(): Promise<void>
}

/** A change that is not pushed until a person has dealt with the cause. The message completes "because". */
export class HeldError extends Error {}

const LFS_POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\n/
const MAX_FILES = 2000
const MAX_BYTES = 50 * 2 ** 20

/** A redirect would take the token elsewhere, and a credential helper would use the user's own login in its place. */
function withLogin(git: Git, { url, authorization }: Destination): Git {
  const secrets: [string, string][] = [
    [`http.${url}.extraHeader`, ""],
    [`http.${url}.extraHeader`, `Authorization: ${authorization}`],
    [`http.${url}.followRedirects`, "false"],
    ["credential.helper", ""],
  ]
  return (args) => git(args, { secrets, env: { GIT_TERMINAL_PROMPT: "0", GIT_ASKPASS: "", SSH_ASKPASS: "" } })
}

/** Fetches the target and our earlier push, if there is one, and returns their commits. */
async function fetchRemote(
  remote: Git,
  destination: Destination,
): Promise<Record<"target" | "head" | "pushed", string>> {
  const { url, branch } = destination
  const wanted = destination.target ? `refs/heads/${destination.target}` : "HEAD"
  const listing = await remote(["ls-remote", "--symref", url, wanted, `refs/heads/${branch}`])
  const commitOf = (ref: string): string =>
    listing
      .split("\n")
      .map((line) => line.split("\t"))
      .find(([commit, name]) => name === ref && !commit?.startsWith("ref:"))?.[0] ?? ""
  const target = destination.target ?? /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(listing)?.[1]
  const [head, pushed] = [commitOf(wanted), commitOf(`refs/heads/${branch}`)]
  if (!target || !head) throw new HeldError(`the repository has no ${target ? `branch ${target}` : "default branch"}`)
  const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
  await remote(["fetch", ...flags, url, `refs/heads/${target}`, ...(pushed ? [`refs/heads/${branch}`] : [])])
  return { target, head, pushed }
}

async function readFiles(git: Git, entries: Entry[]): Promise<ChangedFile[]> {
  if (entries.length > MAX_FILES) throw new HeldError(`it changes over ${MAX_FILES} files, which is too many to check`)
  const submodule = entries.find(isSubmodule)
  if (submodule) throw new HeldError(`it changes the submodule ${submodule.path}`)
  const stdin = entries.flatMap(({ before, after }) => [before?.blob ?? [], after?.blob ?? []].flat()).join("\n")
  const sizes = (await git(["cat-file", "--batch-check=%(objectsize)"], { stdin })).split("\n")
  if (sizes.reduce((total, size) => total + Number(size), 0) > MAX_BYTES)
    throw new HeldError(`its files hold over ${MAX_BYTES / 2 ** 20} MiB, which is too much to check`)
  const read = async (side: Entry["after"]): Promise<string> => (side ? git(["cat-file", "blob", side.blob]) : "")
  const files: ChangedFile[] = []
  for (const { path, before, after } of entries)
    files.push({ path, before: await read(before), after: await read(after) })
  // Only the pointer would be checked and pushed, and the forge would lack the file.
  const large = files.find(({ after }) => LFS_POINTER.test(after))
  if (large) throw new HeldError(`it changes ${large.path}, which Git LFS stores. Push that change yourself`)
  return files
}

/** All the files of a change, from its base to its tip. `files` throws a `HeldError` if they cannot all be checked. */
export async function changedFiles(
  directory: string,
  env: Env,
  { base, branch }: Change,
): Promise<{ paths: string[]; files(): Promise<ChangedFile[]> }> {
  const git = gitIn(directory, env)
  const entries = await changedEntries(git, base, `refs/heads/${branch}`)
  return { paths: entries.map(({ path }) => path), files: () => readFiles(git, entries) }
}

/**
 * Makes one commit of a change, on top of history that the remote already has. So neither the agent's own commits nor the
 * user's unpushed ones are published, and the files of this commit are all that has to be checked.
 */
export async function proposeChange(
  { directory, env, change, message }: { directory: string; env: Env; change: Change; message: string },
  destination: Destination,
): Promise<Proposal> {
  const git = gitIn(directory, env)
  const remote = withLogin(git, destination)
  const answer = (...args: string[]): Promise<string> => git(args, { accept: [1] })
  const files = await answer("rev-parse", "--verify", "--quiet", `refs/heads/${change.branch}^{tree}`)
  if (!files) throw new Error(`${directory} does not have the branch ${change.branch}.`)
  const { target, head, pushed } = await fetchRemote(remote, destination)
  const shared = await answer("merge-base", change.base, head)
  if (!shared) throw new HeldError(`the project shares no history with the repository's branch ${target}`)
  // Each of our pushes is one commit, so anything else at the tip is a person's work.
  const [committer, ...earlier] = pushed ? (await git(["log", "-1", "--format=%ce %T %P", pushed])).split(" ") : []
  if (pushed && committer !== PERKS_EMAIL) throw new HeldError(`someone else has pushed to ${destination.branch}`)

  const wasMoved = shared !== change.base
  const { merged, conflicts } = wasMoved
    ? await mergeTrees(git, change.base, [`${shared}^{tree}`, files])
    : { merged: files, conflicts: [] }
  if (conflicts.length > 0)
    throw new HeldError(
      `it builds on commits that ${target} does not have, in: ${pathsIn(conflicts).slice(0, 10).join(", ")}`,
    )
  const entries = await changedEntries(git, shared, merged)
  if (entries.length === 0) throw new HeldError(`it makes no difference to ${target}`)
  return {
    target,
    wasMoved,
    async push() {
      if (earlier.join(" ") === `${merged} ${shared}`) return
      const [commit, ref] = [await commitTree(git, merged, shared, message), `refs/heads/${destination.branch}`]
      const flags = ["--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
      await remote(["push", ...flags, `--force-with-lease=${ref}:${pushed}`, destination.url, `${commit}:${ref}`])
    },
  }
}

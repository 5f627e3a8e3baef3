// Files that git ignores do not go on a run's branch. Those that the agent has written are named, and the small ones are saved.

import { copyFileSync, lstatSync, readdirSync, rmSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
import { type Env, entriesOf, type Git, listFolder, makePrivateFolder } from "@agent-perks/system"
import { isEnvFile, isNeededCode } from "./copies.ts"
import { ignoredFilesFolder } from "./folder.ts"
import type { Ready } from "./record.ts"
import { listed } from "./trees.ts"

const MAX_FILE_BYTES = 2 ** 20
const MAX_SAVED_FILES = 100
const MAX_VISITED = 20_000
const KEPT_MS = 90 * 86_400_000
const BUILD_OUTPUT =
  /(^|\/)(dist|build|_build|out|target|obj|coverage|htmlcov|tmp|__pycache__|[^/]*cache|\.(next|turbo|nyc_output|tox|nox|gradle|hypothesis|opencode|coverage|DS_Store))(\/|$)|\.(log|py[co]|o|a|class|map|tsbuildinfo|lockb?)$|(^|\/)package-lock\.json$/i

async function writtenFiles(git: Git, tree: string, since: number): Promise<{ path: string; size: number }[]> {
  const listing = await git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
  const queue = new Set(entriesOf(listing).map((path) => path.replace(/\/$/, "")))
  const written: { path: string; size: number }[] = []
  for (const path of queue) {
    if (BUILD_OUTPUT.test(path) || isNeededCode(tree, path, true)) continue
    // A link is not followed, since it could lead to any file of the user's.
    const found = lstatSync(join(tree, path))
    if (found.isFile() && found.ctimeMs > since) written.push({ path, size: found.size })
    const names = found.isDirectory() && queue.size < MAX_VISITED ? readdirSync(join(tree, path)) : []
    if (!names.includes(".git")) for (const name of names) queue.add(`${path}/${name}`)
  }
  return written
}

/** Saves what the agent has written among the ignored files of its clone `tree`, and returns the warnings that name them. */
export async function saveIgnored(env: Env, git: Git, tree: string, { run, readyAt }: Ready): Promise<string[]> {
  const written = await writtenFiles(git, tree, readyAt)
  const all = ignoredFilesFolder(env)
  // An env file is not saved, since that would be one more copy of its secrets.
  const saved = written
    .flatMap(({ path, size }) => (size <= MAX_FILE_BYTES && !isEnvFile(path) ? path : []))
    .slice(0, MAX_SAVED_FILES)
  for (const path of saved) {
    makePrivateFolder(dirname(join(all, run, path)))
    copyFileSync(join(tree, path), join(all, run, path))
  }
  for (const folder of listFolder(all).map((name) => join(all, name)))
    if (Date.now() - statSync(folder).mtimeMs > KEPT_MS) rmSync(folder, { recursive: true, force: true })
  const lost = written.flatMap(({ path }) => (saved.includes(path) ? [] : path))
  return [
    ...(saved.length > 0
      ? [`Files that git ignores are saved in ${join(all, run)}, and are not on the branch: ${listed(saved)}`]
      : []),
    ...(lost.length > 0 ? [`It also changed ${listed(lost)}. Git ignores that, so the edit has not come back.`] : []),
  ]
}

import { createHash } from "node:crypto"
import { lstatSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { processRunner } from "@agent-perks/builtin"
import { type Place, projectRoot } from "@agent-perks/config"
import { gitIn } from "@agent-perks/system"

const READ_FILES = 200
const READ_BYTES = 256 * 1024
const MAX_FILES = 5000

/** A digest of the commit and the uncommitted files. Outside a git repository it never changes. */
export async function digestTree(place: Place, signal: AbortSignal): Promise<string> {
  const worktree = projectRoot(place)
  const git = gitIn(worktree, place.env, { run: processRunner(place.directory), signal, timeoutMs: 5000 })
  const status = await git(["status", "--porcelain=v2", "--branch", "--no-renames", "-uall", "-z"]).catch(() => "")
  if (!status) return ""
  const hash = createHash("sha1").update(status)
  const paths = status.split("\0", MAX_FILES).flatMap((entry) => /^(?:\? |1 (?:\S+ ){7})(.+)$/s.exec(entry)?.[1] ?? [])
  for (const [index, path] of paths.entries()) {
    try {
      const file = join(worktree, path)
      const stat = lstatSync(file)
      // A small file is compared by content, since writing the same bytes again is not progress.
      hash.update(
        stat.isFile() && index < READ_FILES && stat.size <= READ_BYTES
          ? readFileSync(file)
          : `${stat.size} ${stat.mtimeMs}`,
      )
    } catch {
      // It was deleted, which the status already says.
    }
  }
  return hash.digest("base64url")
}

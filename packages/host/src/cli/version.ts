import { execFileSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { basename, join, resolve } from "node:path"
import { dig } from "@agent-perks/system"

/** Each package manager notes the commit of a git install in a place of its own. */
function commitOf(root: string): string | undefined {
  const read = (path: string): string | undefined =>
    existsSync(join(root, path)) ? readFileSync(join(root, path), "utf8") : undefined
  if (existsSync(join(root, ".git")))
    return execFileSync("git", ["-C", root, "rev-parse", "HEAD"], { encoding: "utf8", stdio: "pipe" })
  const lock = (): unknown => JSON.parse(read("../.package-lock.json") ?? "{}")
  return read(".bun-tag") ?? String(dig(lock(), ["packages", `node_modules/${basename(root)}`, "resolved"]))
}

/** The release, and for a git install its commit, since many commits share one release number. */
export function describeVersion(release: string): string {
  try {
    const noted = import.meta.url.endsWith(".ts") ? commitOf(resolve(import.meta.dirname, "../../../..")) : undefined
    const commit = /\b[\da-f]{7,40}$/.exec(noted?.trim() ?? "")?.[0]
    return commit ? `${release}+${commit.slice(0, 7)}` : release
  } catch {
    return release
  }
}

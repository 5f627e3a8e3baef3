import { existsSync, readFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, dirname, join, resolve } from "node:path"
import { runContext } from "@agent-perks/builtin"
import { ancestors, type Env, folders, isWithin } from "@agent-perks/system"

export interface Project {
  directory: string
  worktree: string
  env: Env
}

const MARKERS =
  "vibeguard.config.json .opencode .tfcode opencode.json opencode.jsonc tfcode.json .env .env.local package.json pyproject.toml go.mod Cargo.toml pom.xml composer.json Gemfile .hg .jj .svn"

/** Whether a folder holds many unrelated things, as the home folder does, and so is not one project. */
export function isSharedFolder(folder: string, env: Env): boolean {
  return isWithin(folders(env).home, folder) || isWithin(tmpdir(), folder)
}

/** Without git, the project starts at the outermost folder that has a project's files. */
function rootWithoutGit({ directory, env }: Project): string {
  const isProject = (folder: string): boolean =>
    !isSharedFolder(folder, env) && MARKERS.split(" ").some((name) => existsSync(join(folder, name)))
  return ancestors(directory).find(isProject) ?? directory
}

/** In a linked worktree or a submodule, `.git` is a file that names a folder inside the main checkout's `.git`. */
function mainCheckout(worktree: string): string[] {
  try {
    const named = /^gitdir: (.+)/.exec(readFileSync(join(worktree, ".git"), "utf8"))?.[1]?.trim()
    const git = named && ancestors(resolve(worktree, named)).findLast((folder) => basename(folder) === ".git")
    return git ? [dirname(git)] : []
  } catch {
    // `.git` is a folder, so this is the main checkout.
    return []
  }
}

/** The folders whose env files, names and config VibeGuard knows. The first one holds `directory`. */
export function projectRoots(project: Project): [string, ...string[]] {
  const { worktree, env } = project
  if (worktree === "/") return [rootWithoutGit(project)]
  const checkout = runContext(env).checkout?.root
  // A run's clone lacks the env files in ignored folders, and those of the checkout's own main checkout.
  return [worktree, ...mainCheckout(worktree), ...(checkout ? [checkout, ...mainCheckout(checkout)] : [])]
}

import { existsSync, lstatSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join, relative, sep } from "node:path"
import { entriesOf, gitIn, isWithin, messageOf, realTarget } from "@agent-perks/system"

/** Editors' and file managers' copies count too (`.env~`, `.tfcode.json.swp`, `tfcode copy.json`): few people have git ignore those. */
const SECRET_NAME = /^\.git$|\.env(rc)?(?![a-z])|^[.#_]*(tfcode|opencode|vibeguard\.config)([ .].*)?\.jsonc?(?![a-z])/i

async function listUnignored(folder: string): Promise<string[]> {
  const git = gitIn(folder, process.env, { timeoutMs: 60_000 })
  const list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
  async function outsideGit(error: unknown): Promise<string> {
    if (!messageOf(error).includes("not a git repository")) throw error
    // An empty repository elsewhere lets git apply this folder's ignore files all the same.
    const empty = mkdtempSync(join(tmpdir(), "perks-gateway-"))
    return git(["init", "--quiet", "--bare", "--template=", empty])
      .then(() => git(list, { env: { GIT_DIR: empty, GIT_WORK_TREE: "." } }))
      .finally(() => rmSync(empty, { recursive: true }))
  }
  const listing = await git(list)
    .catch(outsideGit)
    .catch((error) => Promise.reject(new Error(`Cannot list the project's files: ${messageOf(error)}`)))
  return entriesOf(listing).map((path) => join(folder, path.replace(/\/$/, "")))
}

/** The files of a project that a stranger's event may lead the agent to. */
export class ProjectFiles {
  readonly root: string
  readonly #hidden: string[]

  constructor(directory: string, hidden: string[]) {
    this.root = realTarget(directory)
    this.#hidden = hidden
      .filter((path) => existsSync(path))
      .map(realTarget)
      // A checkout may itself lie in one of OpenCode's folders.
      .filter((path) => path === this.root || !isWithin(this.root, path))
  }

  /** Whether a real path is in the project, and neither its name nor its place marks it as secret. */
  isOrdinary(path: string): boolean {
    if (!isWithin(path, this.root) || this.#hidden.some((hidden) => isWithin(path, hidden))) return false
    return !relative(this.root, path)
      .split(sep)
      .some((name) => SECRET_NAME.test(name))
  }

  /** The real paths of the files as they are now. Links are left out, since a link is allowed if it leads to one of these. */
  async list(folder = this.root): Promise<string[]> {
    const isRealFolder = new Map<string, boolean>()
    const files: string[] = []
    for (const path of new Set(await listUnignored(folder))) {
      // A tracked folder may since have been replaced by a link.
      const parent = dirname(path)
      if (!isRealFolder.has(parent)) isRealFolder.set(parent, existsSync(parent) && realTarget(parent) === parent)
      const stat = isRealFolder.get(parent) && this.isOrdinary(path) && lstatSync(path, { throwIfNoEntry: false })
      if (!stat) continue
      if (stat.isFile()) files.push(path)
      else if (stat.isDirectory() && path !== folder && existsSync(join(path, ".git")))
        for (const inner of await this.list(path)) files.push(inner)
    }
    return files
  }
}

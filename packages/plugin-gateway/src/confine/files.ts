import { existsSync, lstatSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, dirname, join, relative, sep } from "node:path"
import { isWithin, runProcess } from "@agent-perks/system"

/** Editors' and file managers' copies count too (`.env~`, `.tfcode.json.swp`, `tfcode copy.json`): few ignore those. */
const SECRET_NAME = /^\.git$|\.env(rc)?(?![a-z])|^[.#_]*(tfcode|opencode|vibeguard\.config)([ .].*)?\.jsonc?(?![a-z])/i

/** Where a path leads once links are followed, even if its end does not exist. Throws for a link that leads nowhere. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path)
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT" && !lstatSync(path, { throwIfNoEntry: false })
    if (!missing) throw error
    return join(realPath(dirname(path)), basename(path))
  }
}

async function git(cwd: string, ...args: string[]): Promise<{ stdout: string; failure?: string }> {
  const env = { ...process.env, LC_ALL: "C" }
  const result = await runProcess(["git", "-c", "core.fsmonitor=false", ...args], {
    ...{ cwd, env, timeoutMs: 60_000, maxBytes: 2 ** 28 },
  })
  return { stdout: result.stdout, failure: result.exitCode === 0 ? undefined : result.stderr.trim() || "git failed" }
}

async function unignored(folder: string): Promise<string[]> {
  const list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
  let found = await git(folder, ...list)
  if (found.failure?.includes("not a git repository")) {
    // An empty repository elsewhere lets git apply this folder's ignore files all the same.
    const empty = mkdtempSync(join(tmpdir(), "perks-gateway-"))
    await git(empty, "init", "--quiet", "--bare", "--template=")
    found = await git(folder, `--git-dir=${empty}`, "--work-tree=.", ...list)
    rmSync(empty, { recursive: true })
  }
  if (found.failure) throw new Error(`Cannot list the project's files: ${found.failure}`)
  return found.stdout.split("\0").flatMap((path) => (path ? join(folder, path.replace(/\/$/, "")) : []))
}

/** The files of a project that a stranger's event may lead the agent to. */
export class ProjectFiles {
  readonly root: string
  readonly #hidden: string[]

  constructor(directory: string, hidden: string[]) {
    this.root = realPath(directory)
    this.#hidden = hidden
      .filter((path) => existsSync(path))
      .map(realPath)
      // A checkout may itself lie in one of OpenCode's folders.
      .filter((path) => path === this.root || !isWithin(this.root, path))
  }

  /** Whether a real path is in the project, and no secret by its name or place. */
  isPlain(path: string): boolean {
    if (!isWithin(path, this.root) || this.#hidden.some((hidden) => isWithin(path, hidden))) return false
    return !relative(this.root, path)
      .split(sep)
      .some((name) => SECRET_NAME.test(name))
  }

  /** Their real paths, as of now. Links are left out: one is good if it leads to any of these. */
  async list(folder = this.root): Promise<string[]> {
    const real = new Map<string, boolean>()
    const files: string[] = []
    for (const path of new Set(await unignored(folder))) {
      // A tracked folder may since have been replaced by a link.
      const parent = dirname(path)
      if (!real.has(parent)) real.set(parent, existsSync(parent) && realPath(parent) === parent)
      const stat = real.get(parent) && this.isPlain(path) && lstatSync(path, { throwIfNoEntry: false })
      if (!stat) continue
      if (stat.isFile()) files.push(path)
      else if (stat.isDirectory() && path !== folder && existsSync(join(path, ".git")))
        for (const inner of await this.list(path)) files.push(inner)
    }
    return files
  }
}

import { existsSync, statSync } from "node:fs"
import { relative, sep } from "node:path"
import {
  allows,
  type FileTarget,
  fileTarget,
  type PermissionRule,
  type ReadResult,
  rulesFor,
  TOOLS,
  withoutInstructionFiles,
} from "@agent-perks/opencode"
import { foldPath, isWithin, realTarget } from "@agent-perks/system"
import type { ProjectFiles } from "./files.ts"

/** Editing a `.gitignore` would change which files count as secret, in this run or the next. */
const IGNORE_FILE = /[/\\]\.gitignore$/

export interface FileGuard {
  /** The real paths of the files that a session with these rules may read. */
  readable(rules: PermissionRule[]): Promise<string[]>
  /** Whether a session with these rules may see a tracked file. The file need not exist any more. */
  maySee(file: string, rules: PermissionRule[]): boolean
  /** `checkRead` and `checkEdit` throw, with a reason for the model. */
  checkRead(path: string, rules: PermissionRule[]): Promise<void>
  checkEdit(targets: FileTarget[]): Promise<void>
  /** Removes from a read's result what OpenCode has added about other files. */
  trim(path: string, result: ReadResult, rules: PermissionRule[]): Promise<void>
}

export function fileGuard(files: ProjectFiles, worktree: string, route: PermissionRule[]): FileGuard {
  const { root } = files
  // OpenCode's patterns for files start at the work tree.
  const top = realTarget(worktree)
  const routeReading = rulesFor(route, TOOLS.read)
  const routeAllows = (real: string): boolean => allows(routeReading, relative(top, real))

  // The words are the same whatever the cause, so that they do not reveal which files exist.
  const refusal = (path: string): Error =>
    new Error(`${path} does not exist, or is closed to this run, as are secrets and all that git ignores.`)

  function onlyPlace({ given, real: [place, other] }: FileTarget): string {
    if (!place || other) throw new Error(`Give ${given} without "..".`)
    return place
  }

  async function readable(rules: PermissionRule[]): Promise<string[]> {
    const reading = rulesFor(rules, TOOLS.read)
    return (await files.list()).filter((file) => allows(reading, relative(top, file)))
  }

  return {
    readable,
    maySee(file, rules) {
      const real = realTarget(file)
      return (routeAllows(real) || files.isOrdinary(real)) && allows(rulesFor(rules, TOOLS.read), relative(top, real))
    },
    async checkRead(path, rules) {
      const real = onlyPlace(fileTarget(path, root))
      if (real !== root && !routeAllows(real) && !(await readable(rules)).some((file) => isWithin(file, real)))
        throw refusal(path)
    },
    async checkEdit(targets) {
      const listed = new Set(targets.length > 0 ? await files.list() : [])
      for (const target of targets) {
        const real = onlyPlace(target)
        const ordinary = files.isOrdinary(real) && !IGNORE_FILE.test(foldPath(real))
        if (!routeAllows(real) && !(ordinary && (listed.has(real) || !existsSync(real)))) throw refusal(target.given)
      }
    },
    async trim(path, result, rules) {
      const real = onlyPlace(fileTarget(path, root))
      const { loaded = [] } = result.metadata
      const isFolder = statSync(real, { throwIfNoEntry: false })?.isDirectory()
      if (routeAllows(real) || (!isFolder && loaded.length === 0)) return
      const visible = await readable(rules)
      if (isFolder) {
        const names = visible
          .filter((file) => isWithin(file, real))
          .map((file) => relative(real, file).split(sep))
          .map(([name, more]) => (more ? `${name}/` : name))
        result.output = [...new Set(names)].sort().slice(0, 2000).join("\n")
      } else if (!loaded.every((file) => visible.includes(realTarget(file))))
        result.output = withoutInstructionFiles(result)
    },
  }
}

import { existsSync } from "node:fs"
import { relative, resolve, sep } from "node:path"
import type { PermissionRule } from "@agent-perks/builtin"
import { isWithin } from "@agent-perks/system"
import { type ProjectFiles, realPath } from "./files.ts"
import { allows, rulesFor } from "./rules.ts"

/** Editing one of these would lift the confinement, in this run or the next. */
const STEERING = /(^|[/\\])(\.gitignore|\.opencode|\.tfcode)($|[/\\])/i
const PATCHED_FILE = /^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)$/s

export interface ReadResult {
  output: string
  metadata: { loaded?: string[]; display?: { type?: string } }
}

export interface FileGuard {
  readable(rules: PermissionRule[]): Promise<string[]>
  /** For a tracked file, by its path from the top of the work tree. It need not exist any more. */
  isOpen(path: string, rules: PermissionRule[]): boolean
  /** These throw, with a reason for the model. */
  checkRead(path: string, rules: PermissionRule[]): Promise<void>
  checkEdit(args: { filePath?: string; patchText?: string }): Promise<void>
  /** Takes out of a read's result what OpenCode adds of other files. */
  trim(path: string, result: ReadResult, rules: PermissionRule[]): Promise<void>
}

export function fileGuard(files: ProjectFiles, worktree: string, route: PermissionRule[]): FileGuard {
  const { root } = files
  // OpenCode's patterns for files start at the work tree.
  const top = realPath(worktree)
  const ownReading = rulesFor(route, "read")
  const opened = (real: string): boolean => allows(ownReading, relative(top, real))

  // The same words whatever the cause, so that they do not tell which files exist.
  const refusal = (path: string): Error =>
    new Error(`${path} does not exist, or is closed to this run, as are secrets and all that git ignores.`)

  function locate(path: string): string {
    // OpenCode hands an absolute path to the system as it is, where `link/..` is not where it seems.
    if (path.split(/[/\\]/).includes("..")) throw new Error(`Give ${path} without "..".`)
    try {
      return realPath(resolve(root, path))
    } catch {
      throw refusal(path)
    }
  }

  async function readable(rules: PermissionRule[]): Promise<string[]> {
    const reading = rulesFor(rules, "read")
    return (await files.list()).filter((file) => allows(reading, relative(top, file)))
  }

  return {
    readable,
    isOpen: (path, rules) =>
      opened(resolve(top, path)) || (files.isPlain(resolve(top, path)) && allows(rulesFor(rules, "read"), path)),
    async checkRead(path, rules) {
      const real = locate(path)
      if (real !== root && !opened(real) && !(await readable(rules)).some((file) => isWithin(file, real)))
        throw refusal(path)
    },
    async checkEdit({ filePath, patchText = "" }) {
      const patched = patchText.split("\n").flatMap((line) => PATCHED_FILE.exec(line)?.[1]?.trim() ?? [])
      const listed = new Set(await files.list())
      for (const path of [filePath ?? [], patched].flat()) {
        const real = locate(path)
        const plain = files.isPlain(real) && !STEERING.test(relative(root, real))
        if (!opened(real) && !(plain && (listed.has(real) || !existsSync(real)))) throw refusal(path)
      }
    },
    async trim(path, result, rules) {
      const real = locate(path)
      const { display, loaded = [] } = result.metadata
      const isFolder = display?.type === "directory"
      if (opened(real) || (!isFolder && loaded.length === 0)) return
      const visible = await readable(rules)
      if (isFolder) {
        const names = visible
          .filter((file) => isWithin(file, real))
          .map((file) => relative(real, file).split(sep))
          .map(([name, more]) => (more ? `${name}/` : name))
        result.output = [...new Set(names)].sort().slice(0, 2000).join("\n")
      } else if (!loaded.every((file) => visible.includes(realPath(file))))
        // The instruction files of the folders above come after the content, each line of which is numbered.
        result.output = result.output.split("\n\n<system-reminder>")[0] as string
    },
  }
}

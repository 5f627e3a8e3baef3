// Puts OpenCode's shell, formatters and tools under a sandbox's rules. What differs between the lines is in their own folders.

import { existsSync } from "node:fs"
import { join } from "node:path"
import { resolvePath } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { ancestors, dig, type Env, findWorktree, folders, realTarget } from "@agent-perks/system"
import { forgetFetches } from "./redirects.ts"
import { confineSpawns } from "./spawns.ts"
import { editTargets, fileTarget, isBrowserTool, READING_TOOLS, TOOLS } from "./tools.ts"

/** Each throws to refuse. Paths are real: their links have been followed. */
export interface Limits {
  checkRead(path: string, options?: { search?: boolean }): void
  checkWrite(path: string): void
  checkUrl(url: string): void
}

export interface Confinement extends Limits {
  /** A program that runs its arguments in the sandbox, or that stands in for `shell` there. */
  wrapper(shell?: string): string
  isWrapper(file: string): boolean
  /** Rejects if a command must not run now. */
  ready(): Promise<void>
  isSecret(name: string, value?: string): boolean
}

/** The folders among OpenCode's own data that it sends the agent to: long outputs, and plans. */
export function agentFolders(env: Env): { readable: string[]; writable: string[] } {
  const { data, home } = folders(env, "opencode")
  return {
    readable: [join(data, "tool-output"), join(data, "shell")],
    writable: [join(data, "plans"), join(home, ".opencode", "plan")],
  }
}

const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
const FILE_MENTION = /(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)/g

/** The hooks that both lines need. */
export function confineTools(confinement: Confinement, directory: string): Hooks {
  const { checkRead, checkWrite } = confinement
  const unwrap = confineSpawns(directory, confinement)
  const top = findWorktree(directory)
  /** OpenCode 2 expands `~` in a search's path, and OpenCode 1 does not. */
  const placesOf = (given: string): string[] =>
    [given, resolvePath(given, directory, process.env)].flatMap((path) => fileTarget(path, directory).real)

  /** OpenCode sends the model the instruction files above a folder, and one of those may be a link. */
  function checkInstructions(folder: string): void {
    for (const parent of ancestors(folder, top))
      for (const name of INSTRUCTION_FILES)
        if (existsSync(join(parent, name))) checkRead(realTarget(join(parent, name)))
  }

  return {
    async "tool.execute.before"({ tool }, { args }) {
      const text = (name: string): string => String(dig(args, [name]) ?? "")
      if (tool === TOOLS.shell) await confinement.ready()
      else if (tool === TOOLS.fetch) confinement.checkUrl(text("url"))
      else if (tool === TOOLS.read || tool === "lsp") {
        for (const path of placesOf(text("filePath"))) checkRead(path)
        checkInstructions(fileTarget(text("filePath"), directory).named)
      } else if (READING_TOOLS.includes(tool))
        for (const path of placesOf(text("path"))) checkRead(path, { search: true })
      // OpenCode attaches each `@file` in a subagent's prompt.
      else if (tool === TOOLS.subagent)
        for (const [, name = ""] of text("prompt").matchAll(FILE_MENTION))
          for (const path of [name, join(top, name)].flatMap(placesOf)) checkRead(path)
      else if (isBrowserTool(tool))
        throw new Error("The browser runs outside the sandbox, so it cannot be used while that is on.")
      for (const { real } of editTargets(tool, args, directory)) for (const path of real) checkWrite(path)
    },
    "chat.params": async () => checkInstructions(directory),
    async dispose() {
      forgetFetches(confinement.checkUrl)
      unwrap()
    },
  }
}

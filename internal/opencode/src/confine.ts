// Puts OpenCode's shell, formatters and tools under a sandbox's rules. What differs between the lines is in their own folders.

import { existsSync, lstatSync } from "node:fs"
import { tmpdir } from "node:os"
import { isAbsolute, join, resolve } from "node:path"
import { resolvePath } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { ancestors, dig, type Env, findWorktree, folders, isObject, realTarget } from "@agent-perks/system"
import { forgetFetches } from "./patches/redirects.ts"
import { confineSpawns } from "./patches/spawns.ts"
import { EDITING_TOOLS, editTargets, fileTarget, isBrowserTool, READING_TOOLS, TOOLS } from "./tools.ts"

/** Each throws to refuse. Paths are real: their links have been followed. */
export interface ToolRules {
  /** The place outside of the file that commands see at an absolute path, such as one in the sandbox's own /tmp. */
  locate(path: string, options?: { write?: boolean }): string
  checkRead(path: string, options?: { search?: boolean }): void
  checkWrite(path: string): void
  checkUrl(url: string): void
}

export interface Confinement extends ToolRules {
  /** A program that runs its arguments in the sandbox, or that stands in for `shell` there. */
  wrapper(shell?: string): string
  isWrapper(file: string): boolean
  /** Rejects if a command must not run now. */
  ready(): Promise<void>
  isSecret(name: string, value?: string): boolean
}

interface AgentFolders {
  /** Long outputs. */
  readable: string[]
  /** Plans. */
  writable: string[]
  /** Skills with their scripts, and the formatters that OpenCode has downloaded. */
  installed: string[]
  /** OpenCode tells the model of this folder, and lets the file tools work there without asking. */
  temp: string
}

/** The folders outside the project that OpenCode sends the agent to. */
export function agentFolders(env: Env): AgentFolders {
  const { data, home, config, cache } = folders(env, "opencode")
  const withSkills = [config, ...[".opencode", ".claude", ".agents"].map((name) => join(home, name))]
  return {
    readable: [join(data, "tool-output"), join(data, "shell")],
    writable: [join(data, "plans"), join(home, ".opencode", "plan")],
    installed: [
      ...withSkills.flatMap((folder) => [join(folder, "skill"), join(folder, "skills")]),
      ...["bin", "packages", "npm", "skills"].map((name) => join(cache, name)),
    ],
    temp: join(env.TMPDIR || tmpdir(), "opencode"),
  }
}

const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"]
const FILE_MENTION = /(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)/g

const PATCH_PATH = /^(\s*\*\*\* (?:Add File|Update File|Delete File|Move to):\s*)(\/.*?)(?=\s*$)/gm

/** With its flag `machines`, OpenCode 2.5 takes `gpu:/work` for a path on another computer. */
const OTHER_MACHINE = /^[\w.-]{2,}:[/~]/

/** OpenCode's tools run outside the sandbox, so each path in their arguments is changed to lead to the file that commands see. */
function locateArguments({ locate }: ToolRules, tool: string, args: Record<string, unknown>): void {
  const write = EDITING_TOOLS.has(tool)
  function located(given: string): string {
    const found = isAbsolute(given) && locate(resolve(given), { write })
    return found && found !== resolve(given) ? found : given
  }
  const names = tool === TOOLS.shell ? ["workdir"] : write || READING_TOOLS.includes(tool) ? ["filePath", "path"] : []
  const patched = write ? editTargets(tool, args, "/").map(({ given }) => given) : []
  const remote = [...names.map((name) => args[name]), ...patched].find((path) => OTHER_MACHINE.test(String(path)))
  if (remote)
    throw new Error(
      `${remote} may be on another machine, which is outside the sandbox. For a local file, begin with ./`,
    )
  for (const name of names) if (typeof args[name] === "string") args[name] = located(args[name])
  if (write && typeof args.patchText === "string")
    args.patchText = args.patchText.replace(PATCH_PATH, (_, start, path) => start + located(path))
}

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
        if (existsSync(join(parent, name)) && lstatSync(join(parent, name)).isSymbolicLink())
          checkRead(realTarget(join(parent, name)))
  }

  return {
    async "tool.execute.before"({ tool }, { args }) {
      if (isObject(args)) locateArguments(confinement, tool, args)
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

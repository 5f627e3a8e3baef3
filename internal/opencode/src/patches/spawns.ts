// OpenCode starts some programs that no hook sees, although they run what the agent wrote. In 1.19.5 and 2.2.5 they are known by how
// they are started, always in the project's folder:
//   - A formatter, which loads files such as prettier.config.js, has all three streams ignored.
//   - In OpenCode 2, the shell of a command's template and of a schedule's check is `<shell> -c <text>`, with its input ignored.

import { basename } from "node:path"
import { realTarget, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import type { Confinement } from "../confine.ts"

interface SpawnOptions {
  file: string
  args: string[]
  cwd?: string
  stdio?: unknown
}

const SHELL = /^((ba|da|z|k|mk|a|c|tc|fi)?sh|nu)$/

function isUnseen({ file, args, stdio }: SpawnOptions): boolean {
  if (!Array.isArray(stdio) || stdio[0] !== "ignore") return false
  return stdio.every((stream) => stream === "ignore") || (SHELL.test(basename(file)) && args[1] === "-c")
}

function patchSpawn(): Map<string, Confinement> {
  const projects = new Map<string, Confinement>()
  const { ChildProcess } = process.getBuiltinModule("node:child_process")
  const prototype = ChildProcess.prototype as unknown as { spawn(options: SpawnOptions): unknown }
  const { spawn } = prototype
  prototype.spawn = function spawnConfined(options) {
    const { file, args, cwd = "" } = options
    const confinement = projects.get(cwd)
    if (!confinement || !isUnseen(options) || confinement.isWrapper(file)) return spawn.call(this, options)
    const wrapper = confinement.wrapper()
    return spawn.call(this, { ...options, file: wrapper, args: [wrapper, file, ...args.slice(1)] })
  }
  return projects
}

/** Starts those programs in a project's sandbox, and returns the undo. */
export function confineSpawns(directory: string, confinement: Confinement): () => void {
  const projects = sharedState(WHOLE_PROCESS, "confined spawns", patchSpawn)
  const names = [directory, realTarget(directory)]
  for (const name of names) projects.set(name, confinement)
  return function release() {
    for (const name of names) if (projects.get(name) === confinement) projects.delete(name)
  }
}

// No hook sees a formatter start, and the built-in ones have no command in the config that could be prefixed. Yet a formatter runs
// what the agent wrote, such as prettier.config.js. In OpenCode 1.19.5 and 2.2.5 it is the only program that is started in the
// project's folder with all three streams ignored, so that is how it is known.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"

interface SpawnOptions {
  file: string
  args: string[]
  cwd?: string
  stdio?: unknown
}

function patchSpawn(): Map<string, string> {
  const wrappers = new Map<string, string>()
  const { ChildProcess } = process.getBuiltinModule("node:child_process")
  const prototype = ChildProcess.prototype as unknown as { spawn(options: SpawnOptions): unknown }
  const { spawn } = prototype
  prototype.spawn = function spawnConfined(options) {
    const { file, args, cwd = "", stdio } = options
    const wrapper = wrappers.get(cwd)
    const isFormatter = wrapper && Array.isArray(stdio) && stdio.every((stream) => stream === "ignore")
    return spawn.call(
      this,
      isFormatter ? { ...options, file: wrapper, args: [wrapper, file, ...args.slice(1)] } : options,
    )
  }
  return wrappers
}

/** Starts a project's formatters through `wrapper`, and returns the undo. */
export function wrapFormatters(directory: string, wrapper: string): () => void {
  const wrappers = sharedState(WHOLE_PROCESS, "formatter wrappers", patchSpawn)
  wrappers.set(directory, wrapper)
  return () => void (wrappers.get(directory) === wrapper && wrappers.delete(directory))
}

// How Perks runs a program that the agent may have written or steered: in the sandbox, if the project has one.

import { builtinWithRole, type PerksConfig } from "@agent-perks/config"
import { type ProcessOptions, type ProcessResult, runProcess } from "@agent-perks/system"
import { importPart } from "./import-part.ts"
import { projectRegistry } from "./registry.ts"

/** `checkout` is the user's own, if the project is a run's clone of it. */
export type RunInSandbox = (
  config: PerksConfig,
  argv: readonly [string, ...string[]],
  options: ProcessOptions & { checkout?: string },
) => Promise<ProcessResult>

/** `runProcess` for a plugin of this directory. While a sandbox is on and not running, no model request is made. */
export function processRunner(directory: string): typeof runProcess {
  return (argv, options) => (projectRegistry(directory).runInSandbox ?? runProcess)(argv, options)
}

/** `runProcess` for any process, whether or not it has loaded plugins. It rejects if the sandbox is on and cannot start. */
export const runConfined: RunInSandbox = async (config, argv, options) => {
  const { perk } = builtinWithRole("sandbox")
  if (projectRegistry(config.directory).runInSandbox || !config.builtin(perk).on)
    return processRunner(config.directory)(argv, options)
  const { runInSandbox } = await importPart<{ runInSandbox: RunInSandbox }>(config, "sandbox", "run")
  return runInSandbox(config, argv, options)
}

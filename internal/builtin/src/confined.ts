// How Perks runs a program that the agent may have written or steered: in the sandbox, if the project has one.

import { createRequire } from "node:module"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { builtinWithRole, type PerksConfig } from "@agent-perks/config"
import { messageOf, type ProcessOptions, type ProcessResult, runProcess } from "@agent-perks/system"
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

/** A package that OpenCode's config lists by its folder need not be installed beside this code. */
async function importRunner({ listings }: PerksConfig, module: string): Promise<{ runInSandbox: RunInSandbox }> {
  return import(`${module}/run`).catch((error) => {
    const listed = listings.findLast(({ name }) => name === module)
    if (listed?.kind !== "path") throw error
    return import(pathToFileURL(createRequire(join(listed.path, "package.json")).resolve(`${module}/run`)).href)
  })
}

/** `runProcess` for any process, whether or not it has loaded plugins. It rejects if the sandbox is on and cannot start. */
export const runConfined: RunInSandbox = async (config, argv, options) => {
  const { perk, module } = builtinWithRole("sandbox")
  if (projectRegistry(config.directory).runInSandbox || !config.builtin(perk).on)
    return processRunner(config.directory)(argv, options)
  const { runInSandbox } = await importRunner(config, module).catch((error) => {
    throw new Error(`The perk ${perk} is on, but ${module} is not installed beside this program: ${messageOf(error)}`)
  })
  return runInSandbox(config, argv, options)
}

// How Perks runs a program that the agent may have written or steered: in the sandbox, unless the user has switched it off.

import { builtinWithRole, type PerksConfig } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { dig, type Env, type ProcessOptions, type ProcessResult, replaceFolder, runProcess } from "@agent-perks/system"
import { importPart } from "./import-part.ts"
import { projectRegistry } from "./registry.ts"

/** `checkout` is the user's own, if the project is a run's clone of it. */
export type RunInSandbox = (
  config: PerksConfig,
  argv: readonly [string, ...string[]],
  options: ProcessOptions & { checkout?: string },
) => Promise<ProcessResult>

/** The `code` of the error with which `runConfined` rejects if the sandbox cannot start. Its message has the fix. */
export const NO_SANDBOX = "no-sandbox"

/** Whether a run's commands are confined by our own sandbox, which a container does not need. */
export function confinesRuns(config: PerksConfig): boolean {
  const { perk } = builtinWithRole("sandbox")
  const { inRuns, options } = config.builtin(perk)
  const mode = dig(options, ["mode"]) ?? dig(config.origin([perk, "mode"])?.data, [perk, "mode"])
  return inRuns && mode !== "container"
}

/** Whether commands find a run's clone at the checkout's own path, so that nothing which names the checkout can lead there. */
export const showsCloneAtCheckout = (config: PerksConfig): boolean =>
  process.platform === "linux" && confinesRuns(config)

/**
 * The variables that name the checkout, such as the PATH of an activated virtual environment, changed to name its clone. They are for
 * commands alone: OpenCode and the sandbox's wrapper must not load a program or a library from a folder that the agent writes in.
 */
export function variablesForClone(env: Env, checkout: string, clone: string): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value = ""]) => {
      const moved = replaceFolder(value, checkout, clone)
      return moved === value || /^(PERKS_|OPENCODE_|PWD$)/.test(name) ? [] : [[name, moved]]
    }),
  )
}

/** `runProcess` with no sandbox, in a clone if `checkout` is given. */
export const runUnconfined: RunInSandbox = (config, argv, { checkout, ...options }) => {
  const env = options.env ?? config.env
  return runProcess(argv, {
    ...options,
    env: { ...env, ...(checkout && variablesForClone(env, checkout, config.worktree)) },
  })
}

/** `runProcess` for a plugin of this directory. While a sandbox is on and not running, no model request is made. */
export function processRunner(directory: string): typeof runProcess {
  return function run(argv, options) {
    const { runInSandbox, clone } = projectRegistry(directory)
    if (runInSandbox) return runInSandbox(argv, options)
    const env = options.env ?? process.env
    return runProcess(argv, {
      ...options,
      env: { ...env, ...(clone && variablesForClone(env, clone.checkout, clone.root)) },
    })
  }
}

/** Keeps the commands of a run in its clone `root` while no sandbox does. */
export function commandsInClone(directory: string, checkout: string, root: string): Hooks {
  const registry = projectRegistry(directory)
  registry.clone = { checkout, root }
  return {
    async "shell.env"(_, { env }) {
      if (!registry.runInSandbox) Object.assign(env, variablesForClone({ ...process.env, ...env }, checkout, root))
    },
  }
}

/**
 * `runProcess` for unattended work, from any process, whether or not it has loaded plugins. It uses the sandbox whenever a run would,
 * and rejects if that cannot start.
 */
export const runConfined: RunInSandbox = async (config, argv, options) => {
  const { perk } = builtinWithRole("sandbox")
  const running = projectRegistry(config.directory).runInSandbox
  if (running) return running(argv, options)
  if (!config.builtin(perk).inRuns) return runUnconfined(config, argv, options)
  const { runInSandbox } = await importPart<{ runInSandbox: RunInSandbox }>(config, "sandbox", "run")
  return runInSandbox(config, argv, options)
}

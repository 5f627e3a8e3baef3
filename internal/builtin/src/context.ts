import type { Hooks, PluginInput } from "@agent-perks/core"
import { connect, type Embedder, type OpenCode } from "@agent-perks/opencode"
import type { Env } from "@agent-perks/system"
import { type LoadProblem, type ProjectRegistry, projectRegistry } from "./registry.ts"
import { type RunContext, runContext } from "./run-context.ts"

/** Where a plugin runs. It is worked out once, when the plugin starts, and passed down from there. */
export interface HostContext {
  directory: string
  opencode: OpenCode
  run: RunContext
  registry: ProjectRegistry
}

const MAX_WARNINGS = 50

/** Nobody reads a private host's toasts or log, so what goes wrong there is kept for the run's result. */
function keepWarnings(opencode: OpenCode, { problems }: ProjectRegistry): OpenCode {
  function keep(level: string, message: string): void {
    const isNew = !problems.some((problem) => problem.message === message)
    if ((level === "warn" || level === "error") && isNew && problems.length < MAX_WARNINGS)
      problems.push({ level: "warn", message })
  }
  return {
    ...opencode,
    notifyUser: keep,
    log(level, message, options) {
      keep(level, message)
      opencode.log(level, message, options)
    },
  }
}

/** Call this before a plugin function first awaits. See `connect`. */
export function hostContext(
  input: Pick<PluginInput, "client" | "directory">,
  env: Env,
  embedder?: Embedder,
): HostContext {
  const { directory } = input
  const [opencode, run, registry] = [connect(input, embedder), runContext(env), projectRegistry(directory)]
  return { directory, opencode: run.unattended ? keepWarnings(opencode, registry) : opencode, run, registry }
}

/** Tells the user of problems while plugins load. An error also ends an unattended run before its first model call. */
export function reportLoadProblems({ opencode, run, registry }: HostContext, ...problems: LoadProblem[]): void {
  if (run.unattended) registry.problems.push(...problems)
  if (run.unattended || problems.length === 0) return
  // The TUI shows one toast at a time, so all go into one.
  const level = problems.some((problem) => problem.level === "error") ? "error" : "warn"
  opencode.notifyUser(level, problems.map(({ message }) => message).join("\n"), { atStart: true })
}

/** Lets a plugin reload its directory, once no goal or loop is running there. An unattended run never reloads. */
export function reloadable({ opencode, run, registry }: HostContext, name: string, hooks: Hooks): Hooks {
  return run.unattended ? hooks : opencode.withReload(name, hooks, () => registry.drivers.size > 0)
}

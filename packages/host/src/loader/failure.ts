import { messageOf } from "@agent-perks/system"

export type Stage = "config" | "install" | "import" | "start"

export interface Failure {
  plugin: string
  /** The config file or folder that asked for the plugin. */
  source: string
  stage: Stage
  /** The message for people, with the plugin's name and the cause. */
  message: string
  cause: unknown
}

const VERBS: Record<Stage, string> = {
  config: "is listed wrongly",
  install: "failed to install",
  import: "failed to load",
  start: "failed to start",
}

/** Bun reports a syntax error as one error or several, each with its position beside the message. */
function describe(cause: unknown): string {
  const { errors, position } = Object(cause) as { errors?: unknown[]; position?: { file: string; line: number } }
  if (errors?.[0]) return describe(errors[0])
  return position?.file ? `${position.file}:${position.line}: ${messageOf(cause)}` : messageOf(cause)
}

export function failure(plugin: { name: string; source: string }, stage: Stage, cause: unknown): Failure {
  const message = `Plugin ${plugin.name} ${VERBS[stage]}: ${describe(cause)}`
  return { plugin: plugin.name, source: plugin.source, stage, message, cause }
}

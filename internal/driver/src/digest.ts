import { createHash } from "node:crypto"
import type { ToolPart } from "@opencode-ai/sdk"

/** Durations, clock times and the ids of subagents' sessions make two runs of one call differ although nothing has changed. */
const INCIDENTAL = /\b\d{1,9}(\.\d{1,9})? ?(ms|µs|s|sec|seconds)\b|\d\d:\d\d:\d\d(\.\d{1,9})?|\bses_\w+/g

export function digest(text: string): string {
  return createHash("sha1").update(text.replace(INCIDENTAL, "")).digest("base64url")
}

/** A digest of a tool call with its result, once it has one. */
export function digestCall({ tool, state }: ToolPart): string | undefined {
  // When the host prunes old tool output, it sends events for earlier turns' calls, which must not count again.
  if (state.status === "completed" ? state.time.compacted : state.status !== "error") return undefined
  const { description: _description, ...args } = state.input
  const result = state.status === "completed" ? state.output : state.status === "error" ? state.error : ""
  return digest(`${tool} ${JSON.stringify(args)} ${result}`)
}

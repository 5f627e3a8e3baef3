import { isMainThread } from "node:worker_threads"
import type { OpenCode } from "../types.ts"

/** `cli` is `opencode run`, which ends with its first turn and answers permission prompts by itself. */
export type Mode = OpenCode["frontend"]

function ownArguments(): string[] {
  const end = process.argv.indexOf("--")
  return process.argv.slice(2, end < 0 ? undefined : end)
}

/** OpenCode 1.19.5 does not tell plugins how it was started, so this reads its thread and its arguments. */
export function detectMode(): Mode {
  // Only the TUI runs plugins in a worker.
  if (!isMainThread) return "tui"
  const args = ownArguments()
  // Flags and their values may come before the command.
  const command = args.find((arg) => /^(run|serve|web|acp)$/.test(arg))
  return command === "run" && !args.some((arg) => /^(--mini|--interactive|-i)$/.test(arg)) ? "cli" : "server"
}

/** Whether `opencode run` was told to approve every permission prompt. Otherwise it refuses them all. */
export const approvesEverything = (): boolean =>
  ownArguments().some((arg) => /^--(auto|yolo|dangerously-skip-permissions)(=true)?$/.test(arg))

import { isMainThread } from "node:worker_threads"
import { oneShotRun, starterOf } from "@agent-perks/builtin"
import type { Env } from "@agent-perks/system"

/** The `channel` and `sender` of messages in this OpenCode process. */
export function messageSource(env: Env): { channel: string; sender: string } {
  const starter = starterOf(env)
  if (starter?.kind === "job") return { channel: "scheduler", sender: starter.name }
  if (starter?.kind === "route") return { channel: "gateway", sender: starter.name }
  const sender = env.USER || env.USERNAME || env.LOGNAME || "user"
  if (starter) return { channel: "run", sender }
  if (oneShotRun()) return { channel: "cli", sender }
  // Only the TUI runs plugins in a worker.
  return { channel: isMainThread ? "server" : "tui", sender }
}

import { isMainThread } from "node:worker_threads"
import type { Client } from "@agent-perks/core"

export type Severity = "info" | "warn" | "error"

const ignore = (): void => {}

/** Writes to OpenCode's log, without waiting. */
export function log(client: Client, level: Severity | "debug", message: string): void {
  client.app.log({ body: { service: "perks", level, message } }).catch(ignore)
}

function toast(client: Client, level: Severity, message: string): void {
  const variant = level === "warn" ? "warning" : level
  client.tui.showToast({ body: { title: "Perks", message, variant, duration: 15_000 } }).catch(ignore)
}

/** Puts a message where the user looks: a toast in the TUI, stderr under `run` and `serve`, and always the log. */
export function tellUser(client: Client, level: Severity, message: string): void {
  log(client, level, message)
  toast(client, level, message)
  // The TUI runs plugins in a worker, where a write would tear the screen.
  if (isMainThread) process.stderr.write(`perks: ${message}\n`)
}

/** `tellUser` while plugins start. The TUI drops toasts until it has drawn itself, and gives no sign of when that is. */
export function tellAtStart(client: Client, level: Severity, message: string): void {
  tellUser(client, level, message)
  if (!isMainThread) for (const ms of [1000, 3000, 8000]) setTimeout(toast, ms, client, level, message).unref()
}

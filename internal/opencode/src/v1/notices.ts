import type { Client } from "@agent-perks/core"
import type { OpenCode, Severity } from "../types.ts"
import type { Mode } from "./mode.ts"
import { resendIfReset } from "./resend.ts"

/** The TUI of OpenCode 1.19.5 drops toasts until it has drawn itself, and gives no sign of when that is. */
const REPEAT_AT_START_MS = [1000, 3000, 8000]

const ignore = (): void => {}

export function createNotices(client: Client, mode: Mode): Pick<OpenCode, "log" | "toast" | "notifyUser"> {
  const log: OpenCode["log"] = (level, message, { print } = {}) => {
    resendIfReset(() => client.app.log({ body: { service: "perks", level, message } })).catch(ignore)
    // In the TUI, a write to stderr would tear the screen.
    if (print && mode !== "tui") process.stderr.write(`perks: ${message}\n`)
  }

  function showToast(title: string, level: Severity, message: string): void {
    const variant = level === "warn" ? "warning" : level
    resendIfReset(() => client.tui.showToast({ body: { title, message, variant, duration: 15_000 } })).catch(ignore)
  }

  return {
    log,
    toast: (title, message) => showToast(title, "info", message),
    notifyUser(level, message, { atStart } = {}) {
      const show = (): void => showToast("Perks", level, message)
      log(level, message, { print: true })
      show()
      if (atStart && mode === "tui") for (const ms of REPEAT_AT_START_MS) setTimeout(show, ms).unref()
    },
  }
}

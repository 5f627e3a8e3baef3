import { existsSync } from "node:fs"
import { basename } from "node:path"
import { clip, type Env, messageOf, type SafeText } from "@agent-perks/system"
import type { Alert } from "./alert.ts"
import { showInTerminal, showOnDesktop } from "./desktop.ts"
import { type Payload, sendToCommand, sendToNtfy, sendToWebhook } from "./remote.ts"
import type { AlertSettings } from "./settings.ts"

export interface AlertResult {
  channel: "desktop" | "terminal" | "ntfy" | "webhook" | "command"
  /** Why the alert did not arrive. */
  error?: string
}

export interface SendOptions {
  env: Env
  /** Masks the detail before it leaves the machine. If this throws, only the headline is sent. */
  mask(text: string): Promise<SafeText>
}

/** A local channel's failure is only logged, since many machines have no desktop. The user set the others up, and is warned. */
export const isLocalChannel = (channel: AlertResult["channel"]): boolean =>
  channel === "desktop" || channel === "terminal"

export const overSsh = (env: Env): boolean => Boolean(env.SSH_CONNECTION || env.SSH_TTY)

/**
 * Whether the terminal gets an alert. `desktopWorked` is unset if the desktop was not tried. macOS reports success even
 * when it hides a notification for want of permission, so its word is not taken.
 */
export function usesTerminal(
  { terminal }: Pick<AlertSettings, "terminal">,
  env: Env,
  desktopWorked: boolean | undefined,
  platform: string = process.platform,
): boolean {
  if (terminal !== "auto") return terminal
  return overSsh(env) || desktopWorked === false || (desktopWorked === true && platform === "darwin")
}

// The detail is cut only after masking, since half a credential would not be recognised.
const bodyOf = (headline: string, detail = ""): string =>
  `${headline}\n${clip(detail, 700)}`.replace(/[^\P{Cc}\n]/gu, " ").trim()

async function attempt(channel: AlertResult["channel"], work: Promise<void>): Promise<AlertResult> {
  return work.then(
    () => ({ channel }),
    (error) => ({ channel, error: messageOf(error) }),
  )
}

/** Delivers an alert on every channel that the settings choose. It needs no host, never rejects, and takes at most 10 s. */
export async function sendAlert(
  alert: Alert,
  settings: AlertSettings,
  { env, mask }: SendOptions,
): Promise<AlertResult[]> {
  const { event, headline, detail, directory, sessionID, run, outcome } = alert
  if (!settings.events.includes(event)) return []
  const title = `OpenCode · ${basename(directory)}`

  async function alertLocally(): Promise<AlertResult[]> {
    const shown = { title, body: bodyOf(headline, detail), sound: settings.sound }
    const desktop = settings.desktop === "auto" ? !overSsh(env) : settings.desktop
    const tried = desktop ? [await attempt("desktop", showOnDesktop(shown, env))] : []
    const terminal = usesTerminal(settings, env, tried[0] && !tried[0].error)
    // The terminal rings its bell only if the desktop has not already made a sound.
    const sound = shown.sound && (!tried[0] || Boolean(tried[0].error))
    return terminal ? [...tried, await attempt("terminal", showInTerminal({ ...shown, sound }, env))] : tried
  }

  async function alertRemotely(): Promise<AlertResult[]> {
    const { ntfy, webhook, command } = settings
    if (!ntfy && !webhook && !command) return []
    const safe = detail && (await mask(detail).catch(() => undefined))
    const payload: Payload = { event, outcome, sessionID, run, title, body: bodyOf(headline, safe) }
    const cwd = existsSync(directory) ? directory : undefined
    return Promise.all([
      ...(ntfy ? [attempt("ntfy", sendToNtfy(ntfy, payload))] : []),
      ...(webhook ? [attempt("webhook", sendToWebhook(webhook, payload))] : []),
      ...(command ? [attempt("command", sendToCommand(command, payload, cwd, env))] : []),
    ])
  }

  return (await Promise.all([alertLocally(), alertRemotely()])).flat()
}

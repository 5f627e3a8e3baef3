import { existsSync } from "node:fs"
import { basename } from "node:path"
import type { PerksConfig } from "@agent-perks/config"
import { clip, type Env, messageOf } from "@agent-perks/system"
import type { OutcomeRecord } from "../log.ts"
import { type Alert, outcomeAlert } from "./alert.ts"
import { showInTerminal, showOnDesktop } from "./desktop.ts"
import { type Payload, sendToCommand, sendToNtfy, sendToWebhook } from "./remote.ts"
import { type AlertSettings, alertSettingsSchema, findListing } from "./settings.ts"

export interface Delivery {
  channel: "desktop" | "terminal" | "ntfy" | "webhook" | "command"
  /** Why it did not arrive. */
  error?: string
}

export interface SendOptions {
  env?: Env
  /** Makes the detail fit to leave the machine. If it throws, only the headline leaves. */
  mask?(text: string): Promise<string>
}

export const overSsh = (env: Env): boolean => Boolean(env.SSH_CONNECTION || env.SSH_TTY)

// The detail is cut only after masking, since half a credential would not be recognised.
const bodyOf = (headline: string, detail = ""): string =>
  `${headline}\n${clip(detail, 700)}`.replace(/[^\P{Cc}\n]/gu, " ").trim()

async function attempt(channel: Delivery["channel"], work: Promise<void>): Promise<Delivery> {
  return work.then(
    () => ({ channel }),
    (error) => ({ channel, error: messageOf(error) }),
  )
}

/** Delivers an alert on every channel that the settings choose. It needs no host, never rejects, and takes at most 10 s. */
export async function sendAlert(alert: Alert, settings: AlertSettings, options: SendOptions = {}): Promise<Delivery[]> {
  const { env = process.env, mask } = options
  const { event, headline, detail, directory, sessionID, outcome } = alert
  if (!settings.events.includes(event)) return []
  const title = `OpenCode · ${basename(directory)}`

  async function here(): Promise<Delivery[]> {
    const shown = { title, body: bodyOf(headline, detail), sound: settings.sound }
    const desktop = settings.desktop === "auto" ? !overSsh(env) : settings.desktop
    const tried = desktop ? [await attempt("desktop", showOnDesktop(shown, env))] : []
    const terminal = settings.terminal === "auto" ? overSsh(env) || tried[0]?.error : settings.terminal
    // One sound is enough.
    const sound = shown.sound && (!tried[0] || Boolean(tried[0].error))
    return terminal ? [...tried, await attempt("terminal", showInTerminal({ ...shown, sound }, env))] : tried
  }

  async function away(): Promise<Delivery[]> {
    const { ntfy, webhook, command } = settings
    if (!ntfy && !webhook && !command) return []
    const safe = detail && mask ? await mask(detail).catch(() => "") : detail
    const payload: Payload = { event, outcome, sessionID, title, body: bodyOf(headline, safe) }
    const cwd = existsSync(directory) ? directory : undefined
    return Promise.all([
      ...(ntfy ? [attempt("ntfy", sendToNtfy(ntfy, payload))] : []),
      ...(webhook ? [attempt("webhook", sendToWebhook(webhook, payload))] : []),
      ...(command ? [attempt("command", sendToCommand(command, payload, cwd, env))] : []),
    ])
  }

  return (await Promise.all([here(), away()])).flat()
}

export interface OutcomeAlertOptions {
  /** A run result's `masked`, or `true` if the reason is in our own words. Where VibeGuard is on and this is not, only the headline leaves the machine. */
  masked?: boolean
  /** Alert even if the user never switched Notifications on, as when a job is paused. `perks.notifications: false` still holds. */
  always?: boolean
}

/**
 * The one alert for a run, job or delivery, sent by whoever recorded it; nothing inside an unattended host alerts. It
 * follows the `notifications` settings, and throws only if those are invalid.
 *
 * @example
 * await alertOutcome(await loadConfig({ directory }), recordOutcome({ ...result, kind: "job", name, directory }), result)
 */
export async function alertOutcome(
  config: PerksConfig,
  record: OutcomeRecord,
  options: OutcomeAlertOptions = {},
): Promise<Delivery[]> {
  const listing = findListing(config, "plugin-notify")
  const alert = outcomeAlert(record)
  if (!alert || !(config.perks.get("notifications")?.on ?? (listing || options.always))) return []
  const guarded = config.perks.get("vibeguard")?.on ?? findListing(config, "plugin-vibeguard")
  // A run's name is its prompt, which no redactor has seen.
  const safe = options.masked ? `${record.kind === "run" ? "" : `${record.name}\n`}${record.reason}` : ""
  const settings = config.section("notifications", alertSettingsSchema, listing?.options)
  return sendAlert(alert, settings, { env: config.env, mask: guarded ? async () => safe : undefined })
}

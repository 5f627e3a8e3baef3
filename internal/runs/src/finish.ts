import { builtinWithRole, loadConfig, type PerksConfig, withoutProjectConfig } from "@agent-perks/config"
import { type OutcomeRecord, recordOnce } from "@agent-perks/ledger"
import {
  type AlertResult,
  alertSettingsSchema,
  isLocalChannel,
  outcomeAlert,
  sendAlert,
} from "@agent-perks/ledger/alerts"
import type { Env } from "@agent-perks/system"
import type { Ending } from "./types.ts"

/** What ended. */
export type Subject = Pick<OutcomeRecord, "kind" | "name" | "directory" | "id" | "run">

export interface AlertOptions {
  env: Env
  /** See `Ending.masked`. Where VibeGuard is on and this is not set, only the alert's headline leaves the machine. */
  masked?: boolean
  /** Alert even if the user never switched Notifications on, as when a job is paused. A perk set to `false` still holds. */
  always?: boolean
}

async function alertWith(
  config: PerksConfig,
  record: OutcomeRecord,
  { masked, always }: AlertOptions,
  guarded: boolean,
): Promise<AlertResult[]> {
  const { perk } = builtinWithRole("alerts")
  const state = config.builtin(perk)
  const alert = outcomeAlert(record)
  if (!alert || !(state.perk ?? (state.on || always))) return []
  // A run's name is its prompt, which no redactor has seen.
  const safe = masked ? `${record.kind === "run" ? "" : `${record.name}\n`}${record.reason}` : ""
  const settings = config.section(perk, alertSettingsSchema, state.options)
  return sendAlert(alert, settings, { env: config.env, mask: guarded ? async () => safe : undefined })
}

/**
 * Sends the one alert for a run, job or delivery. Nothing inside an unattended host alerts. Broken settings may be the
 * very thing that made the work fail, so this falls back to the user's own settings, and then to the defaults.
 */
export async function alertEnding(record: OutcomeRecord, options: AlertOptions): Promise<AlertResult[]> {
  const { directory } = record
  const { env } = options
  try {
    const config = await loadConfig({ directory, env })
    // Code can add VibeGuard to one run, with no word of it in the config.
    const guarded = options.masked || config.builtin(builtinWithRole("redactor").perk).on
    return await alertWith(config, record, options, guarded)
  } catch {
    const unreadable = { ...record, reason: "Its settings cannot be read. See: perks report" }
    // The settings that cannot be read may be what switches VibeGuard on, so the text is treated as if they did.
    return loadConfig({ directory, env: withoutProjectConfig(env) })
      .then((config) => alertWith(config, unreadable, { ...options, masked: true }, true))
      .catch(() => alertWithDefaults(record, options))
  }
}

async function alertWithDefaults(record: OutcomeRecord, { env, always }: AlertOptions): Promise<AlertResult[]> {
  const alert = always ? outcomeAlert(record) : undefined
  return alert ? sendAlert(alert, alertSettingsSchema.parse({}), { env }) : []
}

/** Writes the one record of an ending, and sends its alert unless `silent`. It returns what went wrong with the alert. */
export async function finishRun(
  subject: Subject,
  ending: Ending,
  { env, silent }: { env: Env; silent?: boolean },
): Promise<string[]> {
  const record = recordOnce({ ...ending, ...subject, id: subject.id, handoff: ending.text }, env)
  const results = silent || !record ? [] : await alertEnding(record, { env, masked: ending.masked })
  return results.flatMap(({ channel, error }) =>
    error && !isLocalChannel(channel) ? `The ${channel} alert failed: ${error}` : [],
  )
}

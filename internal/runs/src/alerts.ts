// The alerts of unattended work. Nothing inside a run's own OpenCode sends one.

import { openMasker } from "@agent-perks/builtin"
import { builtinWithRole, loadConfig, type PerksConfig, withoutProjectConfig } from "@agent-perks/config"
import { type Announcement, claimDailyAlert, type OutcomeRecord, openLedger } from "@agent-perks/ledger"
import {
  type AlertResult,
  alertDetail,
  alertSettingsSchema,
  isLocalChannel,
  outcomeAlert,
  sendAlert,
} from "@agent-perks/ledger/alerts"
import type { Env, SafeText } from "@agent-perks/system"

const HEADLINE_ONLY = "" as SafeText

async function alertWith(
  config: PerksConfig,
  record: OutcomeRecord,
  { name = "", safeName = "", masked, always }: Announcement,
): Promise<AlertResult[]> {
  const { perk } = builtinWithRole("alerts")
  const state = config.builtin(perk)
  const alert = outcomeAlert({ ...record, name })
  if (!alert || !(state.perk ?? (state.on || always))) return []
  async function mask(detail: string): Promise<SafeText> {
    const masker = await openMasker(config)
    // Code can add VibeGuard to one run, with no word of it in the config.
    if (!masker.isOn && !masked) return masker.mask(detail)
    // The words of an agent may hold secrets that only its own session knew.
    if (masked === false) return HEADLINE_ONLY
    // A run's name is its prompt, so only the form that has been masked with those secrets is sent.
    return masker.mask(record.kind === "run" ? alertDetail({ ...record, name: safeName }) : detail)
  }
  return sendAlert(alert, config.section(perk, alertSettingsSchema, state.options), { env: config.env, mask })
}

/** Broken settings may be the very thing that made the work fail, so this falls back to the user's own, and then to the defaults. */
async function alertSomehow(record: OutcomeRecord, announcement: Announcement, env: Env): Promise<AlertResult[]> {
  const { directory } = record
  try {
    return await alertWith(await loadConfig({ directory, env }), record, announcement)
  } catch {
    // The settings that cannot be read may be what switches VibeGuard on, so none of the run's words are sent.
    const unreadable = { ...record, reason: "Its settings cannot be read. See: perks report" }
    const alert = announcement.always ? outcomeAlert(record) : undefined
    return loadConfig({ directory, env: withoutProjectConfig(env) })
      .then((config) => alertWith(config, unreadable, { ...announcement, masked: true }))
      .catch(() =>
        alert ? sendAlert(alert, alertSettingsSchema.parse({}), { env, mask: async () => HEADLINE_ONLY }) : [],
      )
  }
}

export async function alertEnding(
  record: OutcomeRecord,
  announcement: Announcement,
  env: Env,
): Promise<{ alert: string; problems: string[] }> {
  const results = await alertSomehow(record, announcement, env)
  return {
    alert: results.map(({ channel, error }) => `${channel} ${error ? `failed (${error})` : "sent"}`).join("; "),
    problems: results.flatMap(({ channel, error }) =>
      error && !isLocalChannel(channel) ? `The ${channel} alert failed: ${error}` : [],
    ),
  }
}

/** Sends the day's one alert about the daily limit, unless that has been done. */
export async function alertDailyLimit({ directory, env }: { directory: string; env: Env }, why: string): Promise<void> {
  if (!claimDailyAlert(openLedger(env))) return
  const reason = `${why} Runs end, jobs are skipped and deliveries wait until tomorrow.`
  const record = { at: new Date().toISOString(), kind: "run", name: "", directory, outcome: "budget", reason } as const
  await alertSomehow(record, { masked: true, always: true }, env)
}

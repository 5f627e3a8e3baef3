import { loadConfig } from "@agent-perks/config"
import { alertOutcome, alertSettingsSchema, type Delivery, outcomeAlert, sendAlert } from "@agent-perks/outcomes/alerts"
import type { Env } from "@agent-perks/system"
import type { RecordedTick } from "./record.ts"

/**
 * Alerts on an ending, and says how that went. Broken settings may be the very thing that made the run fail, so without
 * the project's we use the user's, and without those the defaults.
 */
export async function alertOn({ record, result }: RecordedTick, env: Env): Promise<string | undefined> {
  const { directory } = record
  const alert = outcomeAlert(record)
  if (!alert) return undefined
  const withSettings = async (from: Env, masked?: boolean): Promise<Delivery[]> =>
    alertOutcome(await loadConfig({ directory, env: from }), record, { masked, always: result.forceAlert })
  const deliveries = await withSettings(env, result.masked)
    // The project may be what switches VibeGuard on, so its words stay here.
    .catch(async () => {
      const config = await loadConfig({ directory, env: { ...env, OPENCODE_DISABLE_PROJECT_CONFIG: "1" } })
      const reason = `Its settings cannot be read. See: perks scheduler logs ${record.id}`
      return alertOutcome(config, { ...record, reason }, { masked: true, always: result.forceAlert })
    })
    .catch(() => (result.forceAlert ? sendAlert(alert, alertSettingsSchema.parse({}), { env }) : []))
  return (
    deliveries.map(({ channel, error }) => `${channel} ${error ? `failed (${error})` : "sent"}`).join("; ") || undefined
  )
}

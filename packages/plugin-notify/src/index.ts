import { defineBuiltin, maskerOf } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/ledger"
import { type Alert, isLocalChannel, sendAlert } from "@agent-perks/ledger/alerts"
import { isNote } from "@agent-perks/opencode"
import { withDeadline } from "@agent-perks/system"
import { declaration } from "./declaration.ts"
import { settingsSchema } from "./settings.ts"
import { createWatcher } from "./watcher.ts"

export const Notify: Plugin = defineBuiltin(
  declaration,
  async ({ opencode, registry, run, directory, config, options }) => {
    const settings = config.section("notifications", settingsSchema, options)
    // Whoever started an unattended run sends its one alert.
    if (run.unattended) return {}
    const underway = new Set<Promise<void>>()
    const broken = new Set<string>()
    let redactor = registry.redactor

    async function deliver(alert: Alert): Promise<void> {
      // The last redactor is kept for an alert that goes out while the host shuts down.
      redactor = registry.redactor ?? redactor
      const { mask } = maskerOf(redactor, alert.sessionID)
      for (const { channel, error } of await sendAlert(alert, settings, { env: config.env, mask })) {
        if (!error || broken.has(channel)) continue
        broken.add(channel)
        const report = isLocalChannel(channel) ? opencode.log : opencode.notifyUser
        if (!disposed) report("warn", `Notifications: the ${channel} channel failed: ${error}`)
      }
    }

    const watcher = createWatcher({
      directory,
      isDriven: (sessionID) => registry.drivers.has(sessionID),
      alert(alert) {
        const delivery: Promise<void> = deliver(alert).finally(() => underway.delete(delivery))
        underway.add(delivery)
      },
    })
    const delivered = (): Promise<unknown> => withDeadline(Promise.all(underway), 10_000, "").catch(() => {})
    function ended(record: OutcomeRecord): Promise<unknown> {
      watcher.ended(record)
      return delivered()
    }
    registry.stopListeners.add(ended)
    let disposed = false

    return {
      event: async ({ event }) => watcher.onEvent(event),
      async "chat.message"({ sessionID }, { parts }) {
        redactor = registry.redactor
        if (isNote(parts)) watcher.answered(sessionID)
        else watcher.prompted(sessionID)
      },
      // `opencode run` exits as soon as this resolves.
      async dispose() {
        disposed = true
        registry.stopListeners.delete(ended)
        watcher.dispose()
        await delivered()
      },
    }
  },
)

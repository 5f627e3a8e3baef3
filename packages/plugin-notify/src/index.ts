import { board, defineBuiltin, isNote, isUnattended, log, tellUser } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/outcomes"
import { type Alert, sendAlert } from "@agent-perks/outcomes/alerts"
import { withDeadline } from "@agent-perks/system"
import { settingsSchema } from "./settings.ts"
import { createWatcher } from "./watcher.ts"

export const Notify: Plugin = defineBuiltin({
  perk: "notifications",
  async start({ client, directory, config, options }) {
    const settings = config.section("notifications", settingsSchema, options)
    // Whoever started an unattended host alerts once, from its outcome.
    if (isUnattended(directory)) return {}
    const shared = board(directory)
    const underway = new Set<Promise<void>>()
    const broken = new Set<string>()
    let redactor = shared.redactor

    async function deliver(alert: Alert): Promise<void> {
      // The last one is kept for an alert that goes out while the host shuts down.
      redactor = shared.redactor ?? redactor
      const mask = async (text: string): Promise<string> => redactor?.mask(text, alert.sessionID) ?? text
      for (const { channel, error } of await sendAlert(alert, settings, { mask })) {
        if (!error || broken.has(channel)) continue
        broken.add(channel)
        // A machine with no desktop is no fault. A channel that the user set up and that fails is.
        const report = channel === "desktop" || channel === "terminal" ? log : tellUser
        if (!disposed) report(client, "warn", `Notifications: the ${channel} channel failed: ${error}`)
      }
    }

    const watcher = createWatcher({
      directory,
      isDriven: (sessionID) => shared.drivers.has(sessionID),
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
    shared.listeners.add(ended)
    let disposed = false

    return {
      event: async ({ event }) => watcher.hear(event),
      async "chat.message"({ sessionID }, { parts }) {
        redactor = shared.redactor
        if (isNote(parts)) watcher.answered(sessionID)
        else watcher.prompted(sessionID)
      },
      // `opencode run` exits as soon as this resolves.
      async dispose() {
        disposed = true
        shared.listeners.delete(ended)
        watcher.dispose()
        await delivered()
      },
    }
  },
})

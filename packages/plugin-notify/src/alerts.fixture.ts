import { join } from "node:path"
import { text } from "node:stream/consumers"
import { readOutcomes } from "@agent-perks/ledger"
import { listen, startOpenCode, waitFor } from "@agent-perks/testkit"

const entry = (folder) => join(import.meta.dirname, "../..", folder, "src/index.ts")
const PERKS = {
  vibeguard: "plugin-vibeguard",
  goal: "plugin-goal",
  loops: "plugin-loops",
  notifications: "plugin-notify",
}

/** OpenCode with some perks and Notifications, listed `alone` or through the `hub`. Alerts go to a loopback webhook. */
export async function startAlerted(way, perks, { settings, files, ...options } = {}) {
  const alerts = []
  const hook = await listen(async (request, response) => {
    alerts.push(JSON.parse(await text(request)))
    response.end()
  })
  const names = [...perks, "notifications"]
  const opencode = await startOpenCode({
    ...options,
    plugins: way === "hub" ? [entry("host")] : names.map((name) => entry(PERKS[name])),
    files: {
      ...files,
      "tfcode.json": {
        ...(way === "hub" && { perks: Object.fromEntries(names.map((name) => [name, true])) }),
        notifications: { desktop: false, terminal: false, webhook: hook.url },
        ...settings,
      },
    },
  })
  opencode.onDispose(hook.close)
  const records = (id) => readOutcomes({ env: opencode.env }).filter(({ sessionID }) => sessionID === id)

  return Object.assign(opencode, {
    alerts,
    records,
    calls: (id) => opencode.model.requests.filter(({ kind, sessionID }) => kind === "chat" && sessionID === id),
    /** Runs a command and gives what it answered. */
    ask: async (sessionID, command, args) => (await opencode.command(command, args, undefined, { sessionID })).answer,
    /** The session's record number `count`, once the session has been shown the stop. */
    async stopped(id, count = 1) {
      await waitFor(() => records(id).length >= count, `stop ${count} of ${id}`)
      await waitFor(
        async () => (await opencode.notes(id)).filter((note) => /^(Goal|Loop) [^:]*\)\. /.test(note)).length >= count,
        "the note of the stop",
      )
      return records(id)[count - 1]
    },
    /** A session's alerts. A later session's alert is awaited first, so that none is still on its way. */
    async alertsOf(id) {
      const { sessionID } = await opencode.prompt("Anything else?", ["No"])
      await waitFor(() => alerts.some((alert) => alert.sessionID === sessionID))
      return alerts.filter((alert) => alert.sessionID === id)
    },
  })
}

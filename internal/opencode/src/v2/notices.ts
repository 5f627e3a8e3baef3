// A server plugin of OpenCode 2 has no toast and no log. So messages for the user become notes in a session, and the log is
// a file of our own.

import { appendFileSync } from "node:fs"
import { join } from "node:path"
import { folders, makePrivateFolder, rotateLog } from "@agent-perks/system"
import type { OpenCode } from "../types.ts"
import { select } from "./api.ts"
import type { Bridge } from "./bridge.ts"
import { NOTE_TEXT } from "./messages.ts"

const MAX_LOG_BYTES = 5_000_000
const MAX_UNSHOWN = 20

export interface Notices extends Pick<OpenCode, "log" | "toast" | "notifyUser" | "postNote"> {
  show(sessionID: string, text: string): Promise<void>
  /** Shows a session what has been waiting for a place to be shown. */
  showPending(sessionID: string): Promise<void>
}

export function createNotices(bridge: Bridge): Notices {
  const unshown = new Set<string>()
  /** A note in a working session would cost one more model call, so it waits for the end of the turn. */
  const held = new Map<string, string[]>()
  let latestSession: string | undefined

  const log: OpenCode["log"] = (level, message) => {
    const folder = folders(process.env).state
    const file = join(folder, "perks.log")
    try {
      makePrivateFolder(folder)
      rotateLog(file, MAX_LOG_BYTES, `${file}.1`)
      appendFileSync(file, `${new Date().toISOString()} ${level} ${bridge.directory}: ${message}\n`, { mode: 0o600 })
    } catch {
      // A log that cannot be written must not stop a turn.
    }
  }

  async function show(sessionID: string, description: string): Promise<void> {
    if (bridge.translator.working.has(sessionID)) held.set(sessionID, [...(held.get(sessionID) ?? []), description])
    else await bridge.ctx.session.synthetic({ sessionID, text: NOTE_TEXT, description, resume: false })
  }

  async function showPending(sessionID: string): Promise<void> {
    latestSession = sessionID
    const texts = [...unshown]
    unshown.clear()
    // The session may have been deleted, and the log has these messages too.
    if (texts.length > 0) await show(sessionID, texts.map((text) => `Perks: ${text}`).join("\n")).catch(() => {})
  }

  bridge.events.on("event", (event) => {
    if (event.type !== "session.idle") return
    const { sessionID } = event.properties
    const texts = held.get(sessionID)
    held.delete(sessionID)
    if (texts) show(sessionID, texts.join("\n")).catch(() => {})
  })

  return {
    log,
    show,
    showPending,
    toast: (title, message) => log("info", `${title}: ${message}`),
    notifyUser(level, message) {
      log(level, message)
      if (unshown.size < MAX_UNSHOWN) unshown.add(message)
      if (latestSession) void showPending(latestSession)
    },
    async postNote(sessionID, text, selection) {
      await select(bridge, sessionID, selection)
      await show(sessionID, text)
    },
  }
}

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
/** The retried call may be the turn's last, so only a longer wait than this is worth the risk of one more. */
const LONG_WAIT_MS = 30_000

export interface Notices extends Pick<OpenCode, "log" | "toast" | "notifyUser" | "postNote"> {
  show(sessionID: string, text: string): Promise<void>
  /** Shows a session what has been waiting for a place to be shown. */
  showPending(sessionID: string): Promise<void>
}

export function createNotices(bridge: Bridge): Notices {
  const unshown = new Set<string>()
  /** A note that arrives during a turn's last model call would cost one more. So it waits for a tool call or the turn's end. */
  const held = new Map<string, string[]>()
  /** The sessions that wait for a tool or for a provider. That can take long, so a note is shown there at once. */
  const paused = new Set<string>()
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
    if (bridge.translator.working.has(sessionID) && !paused.has(sessionID))
      held.set(sessionID, [...(held.get(sessionID) ?? []), description])
    else await bridge.ctx.session.synthetic({ sessionID, text: NOTE_TEXT, description, resume: false })
  }

  async function showPending(sessionID: string): Promise<void> {
    latestSession = sessionID
    const texts = [...unshown]
    unshown.clear()
    // The session may have been deleted, and the log has these messages too.
    if (texts.length > 0) await show(sessionID, texts.map((text) => `Perks: ${text}`).join("\n")).catch(() => {})
  }

  async function showHeld(sessionID: string): Promise<void> {
    const texts = held.get(sessionID)
    held.delete(sessionID)
    if (texts) await show(sessionID, texts.join("\n")).catch(() => {})
  }

  function pause(sessionID: string): Promise<void> {
    paused.add(sessionID)
    return showHeld(sessionID)
  }

  const resume = ({ sessionID }: { sessionID: string }): void => void paused.delete(sessionID)
  void bridge.ctx.tool.hook("execute.before", ({ sessionID }) => pause(sessionID))
  void bridge.ctx.tool.hook("execute.after", resume)
  void bridge.ctx.session.hook("model.request", resume)
  bridge.events.on("event", (event) => {
    if (event.type === "session.status" && event.properties.status.type === "retry") {
      const { sessionID, status } = event.properties
      if (status.next - Date.now() > LONG_WAIT_MS) void pause(sessionID)
    }
    if (event.type !== "session.idle") return
    resume(event.properties)
    void showHeld(event.properties.sessionID)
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

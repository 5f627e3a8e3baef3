import { setTimeout as sleep } from "node:timers/promises"
import { newID } from "./parts.ts"
import type { Api, PersonsAnswer } from "./types.ts"

/** Raises a prompt whatever the permission rules say, and resolves when somebody answers it. */
export type RaisePrompt = (request: { id: string; sessionID: string; permission: string }) => Promise<PersonsAnswer>

interface Asker {
  api: Api
  raise: RaisePrompt
  /** Whether the client is the TUI, whose auto-approve covers every session. It is unset on OpenCode 2, which does not say. */
  inTui?: boolean
}

/** Begins the name of every prompt that only a person may answer. The TUI shows nothing of a prompt but its name. */
export const CONSENT_PREFIX = "Perks: "

const DECOY = `${CONSENT_PREFIX}do not answer this. It checks for auto-approve, and closes by itself.`

/** The TUI cuts a prompt after this many rows, with no sign of it, until it is made full-screen. */
const UNCUT_ROWS = 10
/** What a row holds in a terminal of 80 columns, allowing for words that wrap. */
const ROW_LENGTH = 65
/** An approval that took longer than this came from a person. A quicker one may have come from auto-approve mode. */
const QUICK_APPROVAL_MS = 2000
/** How long auto-approve mode is given to answer a prompt. */
const AUTO_APPROVE_MS = 600

/** The room that a line of a prompt takes on the screen, in characters. */
export const roomFor = (line: string): number => Math.max(1, Math.ceil(line.length / ROW_LENGTH)) * ROW_LENGTH

/** The TUI prints a prompt's name a second time below it. Empty rows push that repeat out of sight. */
function promptName(text: string, mayBeTui: boolean): string {
  const lines = `Call tool ${CONSENT_PREFIX}${text}`.split("\n")
  const rows = lines.reduce((sum, line) => sum + roomFor(line), 0) / ROW_LENGTH
  if (rows > UNCUT_ROWS) return `${CONSENT_PREFIX}(long: ctrl+f shows more) ${text}`
  return CONSENT_PREFIX + text + (mayBeTui || lines.length > 1 ? "\n".repeat(UNCUT_ROWS - lines.length) : "")
}

/**
 * A client does not say when it approves by itself, so it is sent a decoy. The TUI's is for a session that it never shows.
 * A server's clients, such as `opencode run --attach --auto`, answer only the prompts of their own sessions.
 */
async function autoApproveIsOn({ api, raise, inTui }: Asker, session: string): Promise<boolean> {
  const id = newID("per")
  const sessionID = inTui ? newID("ses") : session
  const answered = raise({ id, sessionID, permission: DECOY }).then(() => true)
  if (await Promise.race([answered, sleep(AUTO_APPROVE_MS, false)])) return true
  // Our own answer fails if another one has come first.
  return api.answerPermission(id, "once").then(
    () => false,
    () => true,
  )
}

export async function askPerson(
  host: Asker,
  { sessionID, text, signal }: { sessionID: string; text: string; signal?: AbortSignal },
): Promise<PersonsAnswer> {
  const id = newID("per")
  const permission = promptName(text, host.inTui !== false)
  const withdraw = (): unknown => host.api.answerPermission(id, "reject").catch(() => {})
  const began = performance.now()
  signal?.throwIfAborted()
  signal?.addEventListener("abort", withdraw)
  const answer = await host.raise({ id, sessionID, permission })
  signal?.removeEventListener("abort", withdraw)

  const suspect = answer.status === "approved" && performance.now() - began < QUICK_APPROVAL_MS
  if (suspect && (await autoApproveIsOn(host, sessionID)))
    return {
      status: "unreachable",
      why: "no prompt appeared, because auto-approve is on. The user can switch auto-approve off.",
    }
  return answer
}

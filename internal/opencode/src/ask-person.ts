import { setTimeout as sleep } from "node:timers/promises"
import { newID } from "./parts.ts"
import type { Api, PersonsAnswer } from "./types.ts"

/** Raises a prompt whatever the permission rules say, and resolves when somebody answers it. */
export type RaisePrompt = (request: { id: string; sessionID: string; permission: string }) => Promise<PersonsAnswer>

interface Asker {
  api: Api
  raise: RaisePrompt
  /** Whether the client that approves by itself does so for every session, as the TUI of OpenCode 1 does. */
  answersAnySession?: boolean
}

/** Begins the name of every prompt that only a person may answer. The TUI shows nothing of a prompt but its name. */
export const CONSENT_PREFIX = "Perks: "

const DECOY = `${CONSENT_PREFIX}do not answer this. It checks for auto-approve, and closes by itself.`

/** The TUI of OpenCode 1.19.5 cuts a prompt after nine lines, with no sign of it, until it is made full-screen. */
const UNCUT_LENGTH = 550
/** An approval that took longer than this came from a person. A quicker one may have come from auto-approve mode. */
const QUICK_APPROVAL_MS = 2000
/** How long auto-approve mode is given to answer a prompt. */
const AUTO_APPROVE_MS = 600

/**
 * A client does not say when it approves by itself, so it is sent a decoy. The TUI's is for a session that it never shows.
 * A server's clients, such as `opencode run --attach --auto`, answer only the prompts of their own sessions.
 */
async function autoApproveIsOn({ api, raise, answersAnySession }: Asker, session: string): Promise<boolean> {
  const id = newID("per")
  const sessionID = answersAnySession ? newID("ses") : session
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
  const permission = CONSENT_PREFIX + (text.length > UNCUT_LENGTH ? "(long: ctrl+f shows more) " : "") + text
  const withdraw = (): unknown => host.api.answerPermission(id, "reject").catch(() => {})
  const began = Date.now()
  signal?.throwIfAborted()
  signal?.addEventListener("abort", withdraw)
  const answer = await host.raise({ id, sessionID, permission })
  signal?.removeEventListener("abort", withdraw)

  const suspect = answer.status === "approved" && Date.now() - began < QUICK_APPROVAL_MS
  if (suspect && (await autoApproveIsOn(host, sessionID)))
    return {
      status: "unreachable",
      why: "no prompt appeared, because auto-approve is on. The user can switch auto-approve off.",
    }
  return answer
}

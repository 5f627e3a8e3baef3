// OpenCode 1.19.5 never calls the `permission.ask` hook. So the hub calls it for each prompt that OpenCode raises.

import type { Dispatcher, EventOf } from "@agent-perks/core"
import { messageOf, sharedState, WHOLE_PROCESS, withDeadline } from "@agent-perks/system"
import { CONSENT_PREFIX } from "../ask-person.ts"
import { findPermissionService, type PermissionReply } from "../patches/permission-service.ts"
import { askHookInput, DENIED_BY_PLUGIN } from "../permissions.ts"
import type { OpenCode } from "../types.ts"
import { approvesEverything } from "./mode.ts"

const DECISION_TIMEOUT_MS = 300_000

type PermissionRequest = EventOf<"permission.asked">["properties"]

interface Decision {
  status: "ask" | "deny" | "allow"
  reason: string
}

interface OpenPrompt {
  sessionID: string
  decision: Promise<Decision>
  /** Settles when the hooks have decided and any approval of theirs has been sent. */
  approvalSent: Promise<unknown>
}

/** The prompts that the hooks have not finished with, by id. */
const openPrompts = sharedState(WHOLE_PROCESS, "permission prompts", () => new Map<string, OpenPrompt>())

const promptsOf = (sessionID: string): OpenPrompt[] =>
  [...openPrompts.values()].filter((prompt) => prompt.sessionID === sessionID)

async function decide(dispatcher: Dispatcher, request: PermissionRequest): Promise<Decision> {
  try {
    const asking = dispatcher.trigger("permission.ask", askHookInput(request), { status: "ask" })
    const late = `No permission.ask hook decided within ${DECISION_TIMEOUT_MS / 60_000} minutes.`
    return { reason: DENIED_BY_PLUGIN, ...(await withDeadline(asking, DECISION_TIMEOUT_MS, late)) }
  } catch (error) {
    return { status: "deny", reason: messageOf(error) }
  }
}

/** The prompt is on the screen while a slow hook decides. An approval given there waits for the hook, and loses to a denial. */
function holdApproval(given: PermissionReply): Promise<PermissionReply> | undefined {
  const prompt = openPrompts.get(given.requestID)
  if (given.reply === "reject") return undefined
  // "Always" also approves the session's other prompts that it covers, so it waits for the decisions on those too.
  const others = given.reply === "always" ? [...openPrompts.values()].map(({ decision }) => decision) : []
  if (!prompt && others.length === 0) return undefined
  return Promise.all([prompt?.decision, ...others]).then(([own, ...rest]): PermissionReply => {
    if (own?.status === "deny") return { ...given, reply: "reject", message: own.reason }
    return rest.some((decision) => decision?.status === "deny") ? { ...given, reply: "once" } : given
  })
}

/** Has the `permission.ask` hooks decide on a prompt, and sends their answer. Call it straight from the `event` hook. */
export async function answerFromHooks(
  opencode: OpenCode,
  dispatcher: Dispatcher,
  request: PermissionRequest,
): Promise<void> {
  const { id, sessionID, permission } = request
  if (permission.startsWith(CONSENT_PREFIX)) return
  findPermissionService()?.reviewReplies(holdApproval)
  const { oneShot } = opencode
  // `opencode run` refuses each prompt of its own sessions as soon as it reads the event, before a hook could allow it.
  // So its copy of the event, which travels as JSON, names no session, and we answer in its place.
  if (oneShot) Object.defineProperty(request, "toJSON", { value: () => ({ ...request, sessionID: "" }) })

  // An answer fails when another one came first, which is not an error.
  const answer = (reply: "once" | "reject", reason?: string): Promise<void> =>
    opencode.answerPermission(id, reply, reason).catch(() => {})
  const approves = ({ status }: Decision): boolean =>
    status === "allow" || (status !== "deny" && oneShot && approvesEverything())
  const decision = decide(dispatcher, request)
  const approvalSent = decision.then((decided) => (approves(decided) ? answer("once") : undefined))
  openPrompts.set(id, { sessionID, decision, approvalSent })
  try {
    await approvalSent
    const decided = await decision
    const denied = decided.status === "deny"
    if (approves(decided) || !(denied || oneShot)) return
    // OpenCode refuses all of a session's open prompts along with one, so the approvals of parallel calls go first.
    await Promise.all(promptsOf(sessionID).map((prompt) => prompt.approvalSent))
    if (!denied) opencode.notifyUser("warn", `Refused, since nobody can be asked: ${askHookInput(request).title}`)
    await answer("reject", denied ? decided.reason : undefined)
  } finally {
    openPrompts.delete(id)
  }
}

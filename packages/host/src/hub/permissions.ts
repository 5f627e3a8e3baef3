import { answerPermission, CONSENT_PREFIX, isUnattended, oneShotRun, tellUser } from "@agent-perks/builtin"
import type { Client, EventOf, HookInput } from "@agent-perks/core"
import { messageOf, withDeadline } from "@agent-perks/system"
import type { Host } from "../host.ts"

const DECISION_TIMEOUT_MS = 300_000

type Request = EventOf<"permission.asked">["properties"]

/** The request under both sets of field names: the hook's declared ones, and those of OpenCode's event. */
function toPermission(request: Request): HookInput<"permission.ask"> {
  return {
    ...request,
    type: request.permission,
    pattern: request.patterns,
    title: `${request.permission} ${request.patterns.join(", ")}`,
    messageID: request.tool?.messageID ?? "",
    callID: request.tool?.callID,
    time: { created: Date.now() },
  }
}

/**
 * `opencode run` answers each prompt of its own sessions the moment it reads the event, which would beat any hook that
 * takes time. So its copy of the event, which travels as JSON, names no session, and we answer in its place.
 */
function hideFromRun(request: Request): void {
  Object.defineProperty(request, "toJSON", { value: () => ({ ...request, sessionID: "" }) })
}

async function consult(host: Host, request: Request): Promise<{ status: string; reason: string }> {
  try {
    const asking = host.trigger("permission.ask", toPermission(request), { status: "ask" })
    const late = `No permission.ask hook decided within ${DECISION_TIMEOUT_MS / 60_000} minutes.`
    return { reason: "A plugin denied this permission.", ...(await withDeadline(asking, DECISION_TIMEOUT_MS, late)) }
  } catch (error) {
    return { status: "deny", reason: messageOf(error) }
  }
}

interface Prompt {
  sessionID: string
  /** Settles when the hooks have decided and any approval has been sent. */
  decided: Promise<unknown>
  approvedElsewhere?: boolean
}

/** Prompts whose answer is not sent yet, by id. Ids are unique within the process. */
const open = new Map<string, Prompt>()

/** Notes an answer that came while the hooks were still deciding. */
export function notePermissionReply({ requestID = "", reply }: EventOf<"permission.replied">["properties"]): void {
  const prompt = open.get(requestID)
  if (prompt) prompt.approvedElsewhere = reply !== "reject"
}

/** OpenCode never calls `permission.ask`. So we call it for each prompt that OpenCode raises, and send the answer. */
export async function decidePermission(host: Host, client: Client, request: Request): Promise<void> {
  const { id, sessionID, permission } = request
  if (permission.startsWith(CONSENT_PREFIX) || isUnattended(host.config.directory, sessionID)) return
  const run = oneShotRun()
  if (run) hideFromRun(request)

  // An answer fails when another came first.
  const answer = (reply: "once" | "reject", reason?: string): Promise<void> =>
    answerPermission(client, id, reply, reason).catch(() => {})
  const decided = consult(host, request).then(async ({ status, reason }) => {
    const approved = status === "allow" || (status !== "deny" && run?.auto)
    if (approved) await answer("once")
    return { approved, denial: status === "deny" ? reason : undefined }
  })
  const prompt: Prompt = { sessionID, decided }
  open.set(id, prompt)
  try {
    const { approved, denial } = await decided
    if (approved || (denial === undefined && !run)) return
    // OpenCode refuses all of a session's open prompts along with one, so the approvals of parallel calls go first.
    await Promise.all([...open.values()].map((other) => other.sessionID === sessionID && other.decided))
    if (denial === undefined)
      tellUser(client, "warn", `Refused, since nobody can be asked: ${toPermission(request).title}`)
    await answer("reject", denial)
    if (!prompt.approvedElsewhere) return
    tellUser(client, "warn", `A plugin denied "${permission}" after the prompt was answered, so the turn is stopped.`)
    await client.session.abort({ path: { id: sessionID } })
  } finally {
    open.delete(id)
  }
}

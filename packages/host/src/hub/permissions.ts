import type { Client, EventOf, HookInput, HookOutput } from "@agent-perks/core"
import { answerPermission, CONSENT_PREFIX, isUnattended, oneShotRun, tellUser } from "@agent-perks/core/session"
import { messageOf } from "@agent-perks/core/system"
import type { Host } from "../host.ts"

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

/** OpenCode never calls `permission.ask`. So we call it for each prompt that OpenCode raises, and send the answer. */
export async function decidePermission(host: Host, client: Client, request: Request): Promise<void> {
  const { id, sessionID, permission } = request
  if (permission.startsWith(CONSENT_PREFIX) || isUnattended(host.config.directory, sessionID)) return

  const run = oneShotRun()
  if (run) hideFromRun(request)

  const decision: HookOutput<"permission.ask"> = { status: "ask" }
  let reason = "A plugin denied this permission."
  await host.trigger("permission.ask", toPermission(request), decision).catch((error) => {
    decision.status = "deny"
    reason = messageOf(error)
  })

  if (run && decision.status !== "allow" && decision.status !== "deny") {
    if (!run.auto) tellUser(client, "warn", `Refused, since nobody can be asked: ${toPermission(request).title}`)
    return answerPermission(client, id, run.auto ? "once" : "reject")
  }

  // An answer fails when the user's came first.
  if (decision.status === "allow") await answerPermission(client, id, "once").catch(() => {})
  if (decision.status !== "deny") return
  await answerPermission(client, id, "reject", reason).catch(async () => {
    tellUser(client, "warn", `A plugin denied "${permission}" after the prompt was answered, so the turn is stopped.`)
    await client.session.abort({ path: { id: sessionID } })
  })
}

import { messageOf } from "@agent-perks/system"
import type { Route } from "../config/load.ts"
import { type Delivery, digest, type Log, labelOf, type Progress } from "../delivery.ts"
import { commentBody, commentEndpoint, isCommentTarget, postsComments } from "./forge.ts"

/** A post that failed, with how long the server asked us to wait. */
export class PostError extends Error {
  retryAfterMs = 0
}

/** The start of an error response. A server may echo `sent`, so that is redacted before the text is cut. */
async function excerpt(response: Response, sent: string[]): Promise<string> {
  const reader = response.body?.getReader()
  const first = await reader?.read().catch(() => undefined)
  void reader?.cancel().catch(() => {})
  const received = Buffer.from(first?.value ?? []).toString()
  const clean = sent
    .filter((text) => text.length >= 8)
    .reduce((text, part) => text.replaceAll(part, "[redacted]"), received)
  return clean.slice(0, 200).replace(/\s+/g, " ")
}

/**
 * Errors show only the hostname, because the path may be a secret. Redirects are not followed, to protect the token.
 */
async function post(url: string, given: Record<string, string>[], body: object): Promise<void> {
  const { host, pathname, searchParams } = new URL(url)
  const headers = new Headers({ "content-type": "application/json", "user-agent": "perks-gateway" })
  for (const [name, value] of given.flatMap(Object.entries)) headers.set(name, value)
  const signal = AbortSignal.timeout(30_000)
  const response = await fetch(url, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
    redirect: "manual",
    signal,
  }).catch((error) => Promise.reject(new PostError(`${host} cannot be reached: ${messageOf(error)}`)))
  if (response.ok) return response.body?.cancel()
  const words = given.flatMap(Object.values).flatMap((value) => value.split(" "))
  const received = await excerpt(response, [pathname, ...searchParams.values(), ...words])
  const error = new PostError(`${host} answered ${response.status} ${received}`.trim())
  error.retryAfterMs = (Number(response.headers.get("retry-after")) || 0) * 1000
  throw error
}

/** Posts the reply to the route's target. Returns an explanation if the event names nothing to comment on. */
export async function postReply(
  route: Route,
  delivery: Delivery,
  progress: Progress,
  log: Log,
): Promise<string | undefined> {
  const { reply, outcome, sessionID, cost } = progress
  const { url, token, headers } = route.deliver_extra
  if (!reply || !route.deliver) return undefined
  if (route.deliver === "log") return void log("info", `${labelOf(delivery)} replied:\n${reply}`)
  // The route's target may have changed since the run, so a saved reply may be unmasked.
  if (!progress.masked && (postsComments(route) || (route.mustMask && !progress.guarded)))
    throw new PostError("VibeGuard has not masked this reply. Replay it with --rerun.")

  if (route.deliver === "http") {
    const ours = {
      "idempotency-key": digest(`${labelOf(delivery)} ${reply}`),
      ...(token && { authorization: `Bearer ${token}` }),
    }
    const body = {
      version: 1,
      route: delivery.route,
      delivery_id: delivery.id,
      event: delivery.event,
      outcome,
      sessionID,
      cost,
      reply,
    }
    return void (await post(url as string, [ours, headers], body))
  }
  if (!isCommentTarget(delivery.item)) return "The event names no issue or pull request, so the reply was not posted."
  const { url: endpoint, authorization } = commentEndpoint(route, delivery.item)
  await post(endpoint, [{ authorization }, headers], { body: commentBody(reply), internal: delivery.item.internal })
  return undefined
}

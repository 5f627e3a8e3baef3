import { messageOf } from "@agent-perks/system"
import type { Route } from "../config/load.ts"
import { type Delivery, digest, type Log, labelOf, type Progress } from "../delivery.ts"
import { commentBody, commentEndpoint, isCommentTarget, postsComments } from "./forge.ts"

/** A post that failed, with how long the server asked us to wait. */
export class PostError extends Error {
  retryAfterMs = 0
  status = 0

  /** Whether the same request is likely to be refused again, however long we wait. */
  get isLasting(): boolean {
    return this.retryAfterMs === 0 && [400, 401, 404, 405, 410, 413, 422].includes(this.status)
  }
}

const PAGE_SIZE = 100
const MAX_PAGES = 10

/** The wait in `Retry-After`, or until the reset of a rate limit that is used up, as GitHub and GitLab give it. */
function askedWaitMs(headers: Headers): number {
  const after = headers.get("retry-after") ?? ""
  const limit = (name: string): string | null => headers.get(`x-ratelimit-${name}`) ?? headers.get(`ratelimit-${name}`)
  const reset = limit("remaining") === "0" ? Number(limit("reset")) * 1000 - Date.now() : 0
  return Math.max(0, Number(after) * 1000 || Date.parse(after) - Date.now() || reset || 0)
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
async function request(url: string, given: Record<string, string>[], body?: object): Promise<Response> {
  const { host, pathname, searchParams } = new URL(url)
  const headers = new Headers({ "content-type": "application/json", "user-agent": "perks-gateway" })
  for (const [name, value] of given.flatMap(Object.entries)) headers.set(name, value)
  const signal = AbortSignal.timeout(30_000)
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    redirect: "manual",
    signal,
  }).catch((error) => Promise.reject(new PostError(`${host} cannot be reached: ${messageOf(error)}`)))
  if (response.ok) return response
  const words = given.flatMap(Object.values).flatMap((value) => value.split(" "))
  const received = await excerpt(response, [pathname, ...searchParams.values(), ...words])
  const error = new PostError(`${host} answered ${response.status} ${received}`.trim())
  error.retryAfterMs = askedWaitMs(response.headers)
  error.status = response.status
  throw error
}

async function post(url: string, given: Record<string, string>[], body: object): Promise<void> {
  await (await request(url, given, body)).body?.cancel()
}

/** Whether the forge has gained a comment with this text since a time. No forge takes an idempotency key for comments. */
async function hasComment(url: string, given: Record<string, string>[], text: string, since: number): Promise<boolean> {
  // `since` only shortens the list, so it leaves an hour for a wrong clock. GitLab ignores it, and lists the newest first.
  const query = `since=${new Date(since - 3_600_000).toISOString().replace(/\.\d+/, "")}&per_page=${PAGE_SIZE}`
  for (let page = 1; page <= MAX_PAGES; page++) {
    const response = await request(`${url}?${query}&page=${page}`, given).catch((error: PostError) => {
      // A token may be allowed to write comments and not to read them.
      if (error.isLasting || (error.status === 403 && error.retryAfterMs === 0)) return undefined
      throw error
    })
    const skew = Date.parse(response?.headers.get("date") ?? "") - Date.now() || 0
    const comments = await response?.json()
    if (!Array.isArray(comments)) return false
    // Both of the forge's times are cut to whole seconds.
    const isNew = (created: string): boolean => Date.parse(created) >= since + skew - 2000
    if (comments.some((comment) => comment?.body?.trim() === text.trim() && isNew(comment.created_at))) return true
    if (comments.length < PAGE_SIZE) break
  }
  return false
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
  const [given, body] = [[{ authorization }, headers], commentBody(reply)]
  if (progress.postingSince && (await hasComment(endpoint, given, body, progress.postingSince))) return undefined
  await post(endpoint, given, { body, internal: delivery.item.internal })
  return undefined
}

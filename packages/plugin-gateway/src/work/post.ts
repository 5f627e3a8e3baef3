import type { Route } from "../config/load.ts"
import { type CommentTarget, type Delivery, digest, type Log, labelOf, type Progress } from "../delivery.ts"
import { commentBody, commentEndpoint, isCommentTarget, postsComments } from "./forge.ts"
import { PostError, request } from "./request.ts"

const PAGE_SIZE = 100
const MAX_PAGES = 10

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

/** Comments, unless the same words have been posted there since the time `unlessSince`. */
export async function postComment(
  route: Route,
  item: CommentTarget,
  text: string,
  unlessSince?: number,
): Promise<void> {
  const { url, authorization } = commentEndpoint(route, item)
  const [given, body] = [[{ authorization }, route.deliver_extra.headers], commentBody(text)]
  if (unlessSince && (await hasComment(url, given, body, unlessSince))) return
  await post(url, given, { body, internal: item.internal })
}

/** The route's target may have changed since the run, so a saved reply may be unmasked. */
export function requireMasked(route: Route, { masked, guarded }: Progress): void {
  if (!masked && (postsComments(route) || (route.mustMask && !guarded)))
    throw new PostError("VibeGuard has not masked this reply. Replay it with --rerun.")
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
  requireMasked(route, progress)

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
  await postComment(route, delivery.item, reply, progress.postingSince)
  return undefined
}

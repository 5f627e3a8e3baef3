import { OUTCOMES, type Outcome } from "@agent-perks/ledger"
import type { Ending } from "@agent-perks/runs"
import type { SafeText } from "@agent-perks/system"
import type { Route } from "../config/load.ts"
import { type CommentTarget, digest, labelOf, type Reply } from "../delivery.ts"
import type { Attempt } from "./attempt.ts"
import { commentBody, commentEndpoint, isCommentTarget, postsComments } from "./forge.ts"
import { routeMasker, safeTextOf } from "./mask.ts"
import { type PostError, request } from "./request.ts"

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
  text: SafeText,
  unlessSince?: number,
): Promise<void> {
  const { url, authorization } = commentEndpoint(route, item)
  const [given, body] = [[{ authorization }, route.deliver_extra.headers], commentBody(text)]
  if (unlessSince && (await hasComment(url, given, body, unlessSince))) return
  await post(url, given, { body, internal: item.internal })
}

export const gaveUp = (outcome: Outcome): string =>
  `The agent gave up on this (${OUTCOMES[outcome].words}), and it needs a person.`

/** Whoever opened the issue would otherwise wait for an answer that never comes. The owner gets an alert either way. */
export async function sayItGaveUp({ setup, delivery }: Attempt, outcome: Outcome): Promise<void> {
  const { item, replayedAt, receivedAt } = delivery
  const route = setup.routes.get(delivery.route)
  if (!route || route.problems.work || route.deliver_only || !postsComments(route) || !isCommentTarget(item)) return
  const { mask } = await routeMasker(setup, route)
  await postComment(route, item, await mask(gaveUp(outcome)), replayedAt ?? receivedAt)
}

async function postToEndpoint({ delivery }: Attempt, route: Route, reply: Reply, text: SafeText): Promise<void> {
  const { url, token, headers } = route.deliver_extra
  const { outcome, sessionID, cost } = reply
  const ours = {
    "idempotency-key": digest(`${labelOf(delivery)} ${text}`),
    ...(token && { authorization: `Bearer ${token}` }),
  }
  const about = { version: 1, route: delivery.route, delivery_id: delivery.id, event: delivery.event }
  await post(url as string, [ours, headers], { ...about, outcome, sessionID, cost, reply: text })
}

/** Posts the reply to the route's target. It returns a `reason` if the event names nothing to comment on. */
export async function postReply(
  attempt: Attempt,
  route: Route,
  reply: Reply,
  since?: number,
): Promise<Partial<Ending>> {
  const { setup, delivery, log } = attempt
  if (!reply.text || !route.deliver) return {}
  const text = await safeTextOf(reply, route, await routeMasker(setup, route))
  if (route.deliver === "log") log("info", `${labelOf(delivery)} replied:\n${text}`)
  else if (route.deliver === "http") await postToEndpoint(attempt, route, reply, text)
  else if (isCommentTarget(delivery.item)) await postComment(route, delivery.item, text, since)
  else return { reason: "The event names no issue or pull request, so the reply was not posted." }
  return {}
}

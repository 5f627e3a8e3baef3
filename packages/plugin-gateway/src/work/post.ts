import { messageOf } from "@agent-perks/system"
import type { Route } from "../config/load.ts"
import { digest, type Job, type Log, labelOf, type Progress } from "../job.ts"
import { commentBody, commentEndpoint, isItem } from "./forge.ts"

/** A post that failed, with how long the server asked us to wait. */
export class PostError extends Error {
  retryAfterMs = 0
}

/** The start of a server's answer. It may repeat what it was sent, so that is taken out before the cut. */
async function excerpt(response: Response, sent: string[]): Promise<string> {
  const reader = response.body?.getReader()
  const first = await reader?.read().catch(() => undefined)
  void reader?.cancel().catch(() => {})
  const said = Buffer.from(first?.value ?? []).toString()
  const clean = sent
    .filter((text) => text.length >= 8)
    .reduce((text, part) => text.replaceAll(part, "[redacted]"), said)
  return clean.slice(0, 200).replace(/\s+/g, " ")
}

/** Errors name the host alone, since a hook's path is its secret. No redirect is followed with the token. */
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
  const said = await excerpt(response, [pathname, ...searchParams.values(), ...words])
  const error = new PostError(`${host} answered ${response.status} ${said}`.trim())
  error.retryAfterMs = (Number(response.headers.get("retry-after")) || 0) * 1000
  throw error
}

/** Sends the reply where the route says. Resolves to a remark, if there was nowhere to send it. */
export async function postReply(route: Route, job: Job, progress: Progress, log: Log): Promise<string | undefined> {
  const { reply, outcome, sessionID, cost } = progress
  const { url, token, headers } = route.deliver_extra
  if (!reply || !route.deliver) return undefined
  if (route.deliver === "log") return void log("info", `${labelOf(job)} replied:\n${reply}`)
  // The route may have been given its target after the run.
  if (route.mustMask && !progress.masked)
    throw new PostError("VibeGuard has not masked this reply. Replay it with --rerun.")

  if (route.deliver === "http") {
    const ours = {
      "idempotency-key": digest(`${labelOf(job)} ${reply}`),
      ...(token && { authorization: `Bearer ${token}` }),
    }
    const body = {
      version: 1,
      route: job.route,
      delivery_id: job.id,
      event: job.event,
      outcome,
      sessionID,
      cost,
      reply,
    }
    return void (await post(url as string, [ours, headers], body))
  }
  if (!isItem(job.item)) return "The event names no issue or pull request, so the reply was not posted."
  const { url: endpoint, authorization } = commentEndpoint(route, job.item)
  await post(endpoint, [{ authorization }, headers], { body: commentBody(reply), internal: job.item.internal })
  return undefined
}

import { messageOf } from "@agent-perks/system"
import { problemOf, type Roles, type Route, type Setup } from "../config/load.ts"
import { type Log, type Queue, Refusal } from "../job.ts"
import { bodyReader } from "./body.ts"
import { decide } from "./decide.ts"
import { SENDERS } from "./senders/index.ts"

const PATH = /^https?:\/\/[^/]*\/(?:health|webhooks\/([^/?]+))\/?(?:\?|$)/
const RETRY_AFTER = { "retry-after": "30" }
const QUIET_MS = 60_000

const answer = (status: number, body: object, headers?: Record<string, string>): Response =>
  Response.json(body, { status, headers })

/** Answers webhooks: verify, filter, render, commit, and only then 202. */
export function createHandler(
  setup: Setup,
  roles: Roles,
  queue: Pick<Queue, "add">,
  log: Log,
): (request: Request) => Promise<Response> | Response {
  const readBody = bodyReader(setup.settings.max_body_bytes)
  const warned = new Map<string, number>()
  /** Anyone can cause these, so they must not be able to fill the log. */
  function warn(route: Route, kind: string, message: string): void {
    const key = `${route.name} ${kind}`
    if (Date.now() - (warned.get(key) ?? 0) < QUIET_MS) return
    warned.set(key, Date.now())
    log("warn", `${route.name}: ${message}`)
  }

  async function receive(route: Route, request: Request): Promise<Response> {
    const sender = SENDERS[route.source]
    try {
      const incoming = { headers: request.headers, body: await readBody(request) }
      if (!(await sender.verify(incoming, route))) throw new Refusal(401, "The signature is missing, wrong or too old.")
      const event = { ...sender.read(incoming), headers: incoming.headers }
      if (event.answer) {
        await sender.confirm?.(incoming)
        return answer(200, event.answer)
      }

      const decision = await decide(setup, route, event, incoming.body)
      if ("reason" in decision)
        return answer(200, { status: "ignored", reason: decision.reason, event: event.names[0] })
      const { job, unresolved } = decision
      if (unresolved.length > 0) warn(route, "names", `the event has no {${unresolved.join("}, {")}}`)
      const status = await queue.add(job)
      if (status === "full") throw new Refusal(503, "The queue holds max_pending deliveries.")
      return answer(status === "accepted" ? 202 : 200, {
        status,
        route: route.name,
        event: job.event,
        delivery_id: job.id,
      })
    } catch (error) {
      // Nesting too deep to write out again overflows the stack.
      const refusal = error instanceof RangeError ? new Refusal(400, "The body is nested too deeply.") : error
      const status = refusal instanceof Refusal ? refusal.status : 500
      warn(route, String(status), `answered ${status}. ${messageOf(refusal)}`)
      const shown = status === 500 ? "The delivery was not stored. The gateway's log says why." : messageOf(refusal)
      return answer(status, { error: shown }, status >= 500 ? RETRY_AFTER : undefined)
    }
  }

  return function handle(request) {
    const [path, name] = PATH.exec(request.url) ?? []
    if (path && !name) return answer(200, { status: "ok", platform: "webhook" })
    const route = name && setup.routes.get(name)
    if (!route) return answer(404, { error: "There is no such route." })
    if (request.method !== "POST") return answer(405, { error: "Use POST." }, { allow: "POST" })
    if (!route.enabled || route.problems.intake) return answer(403, { error: "This route is off." })
    if (problemOf(route, roles)) return answer(503, { error: "This route did not start." }, RETRY_AFTER)
    return receive(route, request)
  }
}

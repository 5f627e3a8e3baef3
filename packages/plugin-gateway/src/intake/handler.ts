import { messageOf } from "@agent-perks/system"
import { problemOf, type Roles, type Route, type Setup } from "../config/load.ts"
import { HttpError, type Log, type Queue } from "../delivery.ts"
import { bodyReader } from "./body.ts"
import { decide } from "./decide.ts"
import { SENDERS } from "./senders/index.ts"

const PATH = /^https?:\/\/[^/]*\/(?:health|webhooks\/([^/?]+))\/?(?:\?|$)/
const RETRY_AFTER = { "retry-after": "30" }
const WARNING_INTERVAL_MS = 60_000

const respond = (status: number, body: object, headers?: Record<string, string>): Response =>
  Response.json(body, { status, headers })

/** Creates the HTTP handler. It verifies, filters, renders and stores each event before it answers 202. */
export function createHandler(
  setup: Setup,
  roles: Roles,
  queue: Pick<Queue, "add">,
  log: Log,
): (request: Request) => Promise<Response> | Response {
  const readBody = bodyReader(setup.settings.max_body_bytes)
  const warned = new Map<string, number>()
  /** Logs each kind of warning at most once a minute per route, so that a sender cannot flood the log. */
  function warn(route: Route, kind: string, message: string): void {
    const key = `${route.name} ${kind}`
    if (Math.abs(Date.now() - (warned.get(key) ?? 0)) < WARNING_INTERVAL_MS) return
    warned.set(key, Date.now())
    log("warn", `${route.name}: ${message}`)
  }

  async function receive(route: Route, request: Request): Promise<Response> {
    const sender = SENDERS[route.source]
    try {
      const incoming = { headers: request.headers, body: await readBody(request) }
      if (!(await sender.verify(incoming, route)))
        throw new HttpError(401, "The signature is missing, wrong or too old.")
      const event = { ...sender.read(incoming), headers: incoming.headers }
      if (event.handshakeResponse) {
        await sender.confirm?.(incoming)
        return respond(200, event.handshakeResponse)
      }

      const decision = await decide(setup, route, event, incoming.body)
      const acknowledge = (status: number, body: object): Response =>
        event.wants200 === "empty" ? new Response() : respond(event.wants200 ? 200 : status, body)
      if ("reason" in decision)
        return acknowledge(200, { status: "ignored", reason: decision.reason, event: event.names[0] })
      const { delivery, unresolved } = decision
      if (unresolved.length > 0) warn(route, "names", `the event has no {${unresolved.join("}, {")}}`)
      const status = await queue.add(delivery)
      if (status === "full") throw new HttpError(503, "The queue holds max_pending deliveries.")
      return acknowledge(status === "accepted" ? 202 : 200, {
        status,
        route: route.name,
        event: delivery.event,
        delivery_id: delivery.id,
      })
    } catch (error) {
      // `JSON.stringify` overflows the stack on a very deeply nested payload.
      const cause = error instanceof RangeError ? new HttpError(400, "The body is nested too deeply.") : error
      const status = cause instanceof HttpError ? cause.status : 500
      warn(route, String(status), `answered ${status}. ${messageOf(cause)}`)
      const shown = status === 500 ? "The delivery was not stored. The gateway's log says why." : messageOf(cause)
      return respond(status, { error: shown }, status >= 500 ? RETRY_AFTER : undefined)
    }
  }

  return function handle(request) {
    const [path, name] = PATH.exec(request.url) ?? []
    if (path && !name) return respond(200, { status: "ok", platform: "webhook" })
    const route = name && setup.routes.get(name)
    if (!route) return respond(404, { error: "There is no such route." })
    if (request.method !== "POST") return respond(405, { error: "Use POST." }, { allow: "POST" })
    if (!route.enabled || route.problems.intake) return respond(403, { error: "This route is off." })
    if (problemOf(route, roles)) return respond(503, { error: "This route did not start." }, RETRY_AFTER)
    return receive(route, request)
  }
}

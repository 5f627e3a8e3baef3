import { resolvePath } from "@agent-perks/config"
import type { Route, Setup } from "../config/load.ts"
import { type Delivery, digest } from "../delivery.ts"
import { commentTargetOf, isOwnBranch, isOwnComment, opensPullRequests } from "../work/forge.ts"
import { formPayload, type WebhookEvent } from "./event.ts"
import { matchesFilter } from "./filters.ts"
import { keyOf, lookUp, templateVariables, valuesOf } from "./template.ts"

export interface Ignored {
  reason: "event" | "own_comment" | "filter" | "script"
  detail: string
}

export interface Rendered {
  delivery: Delivery
  /** Variables in the route's templates that this event lacks. */
  unresolved: string[]
}

export const promptOf = (route: Route): string =>
  route.prompt ??
  (route.deliver_only ? "{__raw__}" : "Say what this webhook event means, and what should be done about it: {__raw__}")

function reasonToIgnore({ config }: Setup, route: Route, event: WebhookEvent): Ignored | undefined {
  const { events, filters, base } = route
  const names = event.names.map((name) => name.toLowerCase())
  if (events.length > 0 && !events.some((name) => name === "*" || names.includes(name.toLowerCase())))
    return { reason: "event", detail: `"events" has none of: ${event.names.join(", ") || "(the event has no name)"}` }
  if (events.length === 0 && names[0] === "ping") return { reason: "event", detail: "a ping only tests the connection" }
  if (isOwnComment(event.payload)) return { reason: "own_comment", detail: "the gateway wrote this comment" }
  if (opensPullRequests(route) && isOwnBranch(event.payload))
    return { reason: "own_comment", detail: "the gateway pushed this branch" }
  const failed = filters.findIndex(
    (filter) => !matchesFilter(filter, event, (file) => resolvePath(file, base, config.env)),
  )
  if (failed >= 0) return { reason: "filter", detail: `filters.${failed} fails: ${JSON.stringify(filters[failed])}` }
  return undefined
}

function identify(route: Route, { id }: WebhookEvent, body: Buffer): Pick<Delivery, "id" | "fingerprint"> {
  // Only signed bytes are hashed, because a sender could vary the rest. Gitea signs one field of a form. SNS signs only
  // part of its envelope, but that includes the id, so the id is used.
  const signed = (): string => digest(formPayload(body) ?? body)
  if (route.dedupe === "body" && route.source !== "sns") return { id: signed() }
  if (id) return { id: /^\w[\w.:=+/-]{0,199}$/.test(id) ? id : digest(id) }
  const fingerprint = signed()
  return { fingerprint, id: `${fingerprint}-${crypto.randomUUID().slice(0, 8)}` }
}

export function render(route: Route, event: WebhookEvent, body: Buffer): Rendered {
  const { coalesce, session, deliver_extra: extra } = route
  const prompt = promptOf(route)
  const key = keyOf(event, coalesce?.key)
  const delivery: Delivery = {
    route: route.name,
    ...identify(route, event, body),
    event: (event.names[0] ?? "").slice(0, 200),
    receivedAt: Date.now(),
    values: valuesOf(event, prompt, route.max_value_chars),
    session: keyOf(event, session),
    item: commentTargetOf(route, event),
    direct: route.deliver_only || undefined,
  }
  if (coalesce && key)
    delivery.burst = { key, windowMs: coalesce.window_seconds * 1000, maxWaitMs: coalesce.max_wait_seconds * 1000 }
  const unresolved = [prompt, session, coalesce?.key, extra.repo, extra.pr_number, extra.issue_number]
    .flatMap((template) => (template ? templateVariables(template) : []))
    .filter((name) => !(name in delivery.values) && lookUp(event, name) === undefined)
  return { delivery, unresolved: unresolved.length > 1 ? [...new Set(unresolved)] : unresolved }
}

/** Filters and renders a verified event. It returns a promise only if the route has a script. */
export function decide(
  setup: Setup,
  route: Route,
  event: WebhookEvent,
  body: Buffer,
): Ignored | Rendered | Promise<Ignored | Rendered> {
  const ignored = reasonToIgnore(setup, route, event)
  if (ignored || !route.script) return ignored ?? render(route, event, body)
  return import("./script.ts")
    .then(({ applyScript }) => applyScript(setup, route, event))
    .then((changed) => (changed ? render(route, changed, body) : { reason: "script", detail: "the script dropped it" }))
}

import { resolvePath } from "@agent-perks/config"
import type { Route, Setup } from "../config/load.ts"
import { digest, type Job } from "../job.ts"
import { isOwnComment, itemOf } from "../work/forge.ts"
import { formPayload, type WebhookEvent } from "./event.ts"
import { holds } from "./filters.ts"
import { applyScript } from "./script.ts"
import { keyOf, lookUp, namesIn, valuesOf } from "./template.ts"

export interface Ignored {
  reason: "event" | "own_comment" | "filter" | "script"
  detail: string
}

export interface Rendered {
  job: Job
  /** Names in the route's templates that this event lacks. */
  unresolved: string[]
}

export const promptOf = (route: Route): string =>
  route.prompt ??
  (route.deliver_only ? "{__raw__}" : "Say what this webhook event means, and what should be done about it: {__raw__}")

function screen({ config }: Setup, route: Route, event: WebhookEvent): Ignored | undefined {
  const { events, filters, base } = route
  const names = event.names.map((name) => name.toLowerCase())
  if (events.length > 0 && !events.some((name) => name === "*" || names.includes(name.toLowerCase())))
    return { reason: "event", detail: `"events" has none of: ${event.names.join(", ") || "(the event has no name)"}` }
  if (events.length === 0 && names[0] === "ping") return { reason: "event", detail: "a ping only tests the address" }
  if (isOwnComment(event.payload)) return { reason: "own_comment", detail: "the gateway wrote this comment" }
  const failed = filters.findIndex((filter) => !holds(filter, event, (file) => resolvePath(file, base, config.env)))
  if (failed >= 0) return { reason: "filter", detail: `filters.${failed} fails: ${JSON.stringify(filters[failed])}` }
  return undefined
}

function identify(route: Route, { id }: WebhookEvent, body: Buffer): Pick<Job, "id" | "fingerprint"> {
  // Only what is signed may count: Gitea signs one field of a form, and SNS some of its envelope, the id among them.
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
  const job: Job = {
    route: route.name,
    ...identify(route, event, body),
    event: (event.names[0] ?? "").slice(0, 200),
    receivedAt: Date.now(),
    values: valuesOf(event, prompt, route.max_value_chars),
    session: keyOf(event, session),
    item: itemOf(route, event),
    // Masking may start an OpenCode, which `concurrency` must limit.
    direct: (route.deliver_only && !route.mustMask) || undefined,
  }
  if (coalesce && key)
    job.burst = { key, windowMs: coalesce.window_seconds * 1000, maxWaitMs: coalesce.max_wait_seconds * 1000 }
  const unresolved = [prompt, session, coalesce?.key, extra.repo, extra.pr_number, extra.issue_number]
    .flatMap((template) => (template ? namesIn(template) : []))
    .filter((name) => !(name in job.values) && lookUp(event, name) === undefined)
  return { job, unresolved: unresolved.length > 1 ? [...new Set(unresolved)] : unresolved }
}

/** Filters and renders a verified event. Only a route with a script has anything to wait for. */
export function decide(
  setup: Setup,
  route: Route,
  event: WebhookEvent,
  body: Buffer,
): Ignored | Rendered | Promise<Ignored | Rendered> {
  const ignored = screen(setup, route, event)
  if (ignored || !route.script) return ignored ?? render(route, event, body)
  return applyScript(setup, route, event).then((changed) =>
    changed ? render(route, changed, body) : { reason: "script", detail: "the script dropped it" },
  )
}

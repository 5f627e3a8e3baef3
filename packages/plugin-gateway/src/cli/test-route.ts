import { hint, readText } from "@agent-perks/config"
import { messageOf } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { problemOf, type Route } from "../config/load.ts"
import type { CommentTarget } from "../delivery.ts"
import { decide, promptOf, render } from "../intake/decide.ts"
import type { WebhookEvent } from "../intake/event.ts"
import { SENDERS } from "../intake/senders/index.ts"
import { fill } from "../intake/template.ts"
import { requestOf } from "../work/prompt.ts"
import { loadProjectSetup, printable } from "./terminal.ts"

interface Flags {
  event?: string
  header?: string[]
  json?: boolean
}

interface Report {
  verdict: "accepted" | "ignored"
  reason?: string
  event: string
  /** Set when no event name was given, so the first of the route's `events` was used. */
  assumed?: boolean
  prompt: string
  values: Record<string, string>
  unresolved: string[]
  session?: string
  coalesce?: string
  item?: CommentTarget
  problem?: string
}

function readEvent(route: Route, body: Buffer, name: string | undefined, lines: string[] = []): WebhookEvent {
  const headers = new Headers(
    lines.map((line) => (/^(.*?):(.*)$/.exec(line)?.slice(1) ?? [line, ""]) as [string, string]),
  )
  // The forge's `read` appends the action from the payload, so the header gets only the part before the dot.
  if (name) headers.set("x-github-event", name.split(".")[0] as string)
  const event = { ...SENDERS[route.source].read({ headers, body }), headers }
  const isForge = /^(auto|git|forgejo)/.test(route.source)
  return name && !isForge ? { ...event, names: [name] } : event
}

function describe(report: Report): string {
  const { verdict, reason, event, assumed, prompt, values, unresolved, session, coalesce, item, problem } = report
  const indent = (text: string): string => `  ${text.replaceAll("\n", "\n  ")}`
  const lines = [
    `Verdict: ${verdict}${reason ? ` (${reason})` : ""}`,
    `Event: ${event || "unnamed"}${assumed ? " (assumed; choose with --event)" : ""}`,
    session && `Session: ${session}`,
    coalesce && `Coalesced by: ${coalesce}`,
    item && `Comments on: ${item.repo}#${item.number}`,
    `Prompt:\n${indent(prompt)}`,
    ...Object.entries(values).map(([name, text]) => `{${name}}, sent as data:\n${indent(text)}`),
    `Unresolved: ${unresolved.map((name) => `{${name}}`).join(", ") || "none"}`,
    problem && `This route would not start: ${problem}.`,
  ]
  return printable(lines.filter(Boolean).join("\n"))
}

export async function testRoute(name: string, file: string, flags: Flags): Promise<void> {
  const setup = await loadProjectSetup()
  const route = setup.routes.get(name)
  if (!route) throw new Error(`There is no route "${name}"; ${hint(name, [...setup.routes.keys()])}`)
  const text = readText(file)
  if (text === undefined) throw new Error(`${file} does not exist`)
  const body = Buffer.from(text)

  let event: WebhookEvent
  try {
    event = readEvent(route, body, flags.event, flags.header)
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`)
  }
  const assumed = event.names.length === 0 && route.events.length > 0
  if (assumed) event = readEvent(route, body, route.events[0], flags.header)

  const decision = await decide(setup, route, event, body)
  const { delivery, unresolved } = "delivery" in decision ? decision : render(route, event, body)
  const report: Report = {
    ...("delivery" in decision ? { verdict: "accepted" } : { verdict: "ignored", reason: decision.detail }),
    event: delivery.event,
    assumed,
    unresolved,
    session: delivery.session,
    coalesce: delivery.burst?.key,
    item: delivery.item,
    prompt: route.deliver_only ? fill(promptOf(route), delivery.values) : requestOf(route, delivery).prompt,
    values: route.deliver_only ? {} : delivery.values,
    problem: route.enabled ? problemOf(route) : "it is switched off",
  }
  print(report, flags.json, describe)
}

// The small parts that several pages use.

import { basename, dirname } from "node:path"
import { type Change, OUTCOMES, type Outcome, type Verdict } from "@agent-perks/ledger"
import { html } from "hono/html"
import { localTime } from "../runs/render.ts"

export type View = ReturnType<typeof html>

export const runLink = (id: string): string => `run?id=${encodeURIComponent(id)}`

/** What a button does. */
export interface Offer {
  label: string
  action: string
  /** Its further fields, such as the `id` of a run. */
  fields: Record<string, string | string[]>
  kind?: "primary" | "danger" | false
  /** What the user is asked first. */
  question?: string
}

export const hiddenFields = (fields: Offer["fields"]): View[] =>
  Object.entries(fields).flatMap(([name, values]) =>
    [values].flat().map((value) => html`<input type="hidden" name="${name}" value="${value}">`),
  )

export const button = ({ label, action, fields, kind, question }: Offer): View =>
  html`<form method="post" action="act" data-question="${question}">${hiddenFields(fields)}<button class="${kind || ""}" name="action" value="${action}">${label}</button></form>`

export const section = (title: string, body: View | View[]): View => html`<section><h2>${title}</h2>${body}</section>`

/** A part that the browser fetches once it is unfolded. It is fetched again when `address` changes. */
export const lazy = (address: string, link: string): View =>
  html`<div data-src="${address}"><a class="more" href="${link}">Open it</a></div>`

export function toneOf(state: string): string {
  if (state === "done") return "good"
  if (["running", "checking", "finishing"].includes(state)) return "busy"
  if (["failed", "interrupted", "timed-out"].includes(state)) return "bad"
  return OUTCOMES[state as Outcome]?.needsPerson ? "warn" : "calm"
}

const SHORT: Record<string, string> = { quiet: "quiet", denied: "denied" }

export const badge = (state: string, tone = toneOf(state)): View =>
  html`<span class="badge ${tone}">${SHORT[state] ?? OUTCOMES[state as Outcome]?.words ?? state}</span>`

/** With the folder above it, which tells two projects of one name apart. */
export const projectName = (directory: string): string => `${basename(dirname(directory))}/${basename(directory)}`

export const project = (directory: string): View =>
  html`<span title="${directory}"><span class="quiet">${basename(dirname(directory))}/</span>${basename(directory)}</span>`

const VERDICT_TONES: Record<Verdict, string> = {
  verified: "good",
  passes: "good",
  "tests-changed": "warn",
  suspect: "bad",
  fails: "bad",
  unchecked: "calm",
}

export const verdictTone = (verdict: Verdict): string => VERDICT_TONES[verdict]

export const verdictBadge = (verdict: Verdict): View => badge(verdict.replace("-", " "), verdictTone(verdict))

/** The hour for a time of today, and the date too for any other. */
export function time(at: string | number): View {
  const [date, now] = [new Date(at), localTime(Date.now())]
  const full = localTime(at)
  const day =
    full.slice(0, 10) === now.slice(0, 10)
      ? ""
      : `${date.toLocaleDateString("en", { month: "short", day: "numeric" })}, `
  return html`<time datetime="${date.toISOString()}" title="${full}">${day}${full.slice(11)}</time>`
}

/** Text of ours in which commands stand in backquotes. */
export const withCode = (text: string): View =>
  html`${text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? html`<code>${part}</code>` : part))}`

export function meter(
  label: string,
  used: number,
  limit: number | null | undefined,
  format: (amount: number) => string,
): View {
  const share = limit ? used / limit : 0
  const tone = share >= 1 ? "bad" : share >= 0.8 ? "warn" : "busy"
  return html`<div class="meter ${tone}">
    <span>${label}</span><span><b>${format(used)}</b>${limit ? ` of ${format(limit)}` : ", no limit"}</span>
    <progress max="1" value="${Math.min(share, 1).toFixed(3)}" aria-label="${label}"></progress>
  </div>`
}

export const count = (amount: number): string => amount.toLocaleString("en")
export const money = (amount: number): string =>
  `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2).replace(/\.00$/, "")}`

export const plural = (amount: number, word: string): string => `${count(amount)} ${word}${amount === 1 ? "" : "s"}`

export const size = ({ added, removed }: Pick<Change, "added" | "removed">): View =>
  html`<span class="size"><ins>+${count(added)}</ins> <del>−${count(removed)}</del></span>`

export const changeSize = (change: Change): View => html`<span>${plural(change.files, "file")} ${size(change)}</span>`

// The frame of every page, and the small parts that several of them use. Hono's `html` escapes each value that it is given.

import { basename } from "node:path"
import { OUTCOMES, type Outcome } from "@agent-perks/ledger"
import { html } from "hono/html"
import { localTime } from "../runs/render.ts"

export type View = ReturnType<typeof html>

/** What an action has to say. `at` names the part of the page that it belongs to. */
export interface Notice {
  at: string
  text: string
  isError?: boolean
  /** The reply that could not be sent, so that it need not be typed again. */
  typed?: string
}

export const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><path d="M5 21a11 11 0 0 1 22 0z" fill="#e8912d"/><rect x="2" y="24" width="28" height="3" rx="1.5" fill="#7d8799"/></svg>'

const TABS = { "./": "Today", jobs: "Jobs and routes" }

export const runLink = (id: string): string => `run?id=${encodeURIComponent(id)}`

export function page(title: string, tab: keyof typeof TABS | undefined, body: View): View {
  const links = Object.entries(TABS).map(
    ([href, label]) => html`<a href="${href}" aria-current="${href === tab ? "page" : "false"}">${label}</a>`,
  )
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · Perks</title>
  <link rel="icon" href="icon.svg">
  <link rel="stylesheet" href="style.css">
  <script src="live.js" type="module"></script>
</head>
<body>
  <a class="skip" href="#main">Skip to the content</a>
  <header><span class="brand"><img src="icon.svg" alt="">Perks</span><nav>${links}</nav></header>
  <p id="offline" class="notice bad" role="alert" hidden>This page is out of date, since <code>perks ui</code> has ended.</p>
  <main id="main">${body}</main>
</body>
</html>`
}

export const errorPage = (message: string): View =>
  page(
    "Not found",
    undefined,
    html`<div class="empty"><h1>That did not work</h1><p>${message}</p><a href="./">Back to today</a></div>`,
  )

export function noticeAt(at: string, notice: Notice | undefined): View | undefined {
  if (notice?.at !== at) return undefined
  const [tone, role] = notice.isError ? ["bad", "alert"] : ["good", "status"]
  // The focus brings it into view, wherever on the page the action was.
  return html`<p id="notice" class="notice ${tone}" role="${role}" tabindex="-1" autofocus>${notice.text}</p>`
}

export function toneOf(state: string): string {
  if (state === "done") return "good"
  if (["running", "checking", "finishing"].includes(state)) return "busy"
  if (["failed", "interrupted", "timed-out"].includes(state)) return "bad"
  return OUTCOMES[state as Outcome]?.needsPerson ? "warn" : "calm"
}

const SHORT: Record<string, string> = { quiet: "quiet", denied: "denied" }

export const badge = (state: string, tone = toneOf(state)): View =>
  html`<span class="badge ${tone}">${SHORT[state] ?? OUTCOMES[state as Outcome]?.words ?? state}</span>`

export const project = (directory: string): View => html`<span title="${directory}">${basename(directory)}</span>`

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

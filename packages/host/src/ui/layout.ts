// The frame of every page. Hono's `html` escapes each value that it is given.

import { html } from "hono/html"
import type { Notice } from "./notices.ts"
import { button, type View } from "./parts.ts"

export const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><path d="M5 21a11 11 0 0 1 22 0z" fill="#e8912d"/><rect x="2" y="24" width="28" height="3" rx="1.5" fill="#7d8799"/></svg>'

const TABS = { "./": "Today", history: "History", jobs: "Jobs and routes" }

export interface Page {
  title: string
  tab?: keyof typeof TABS
  body: View
  /** Whether it changes by itself, so that the browser should keep asking for it. */
  isLive?: boolean
  /** Whether it has diffs, which take the whole of a wide screen. */
  isWide?: boolean
}

const TONES = { busy: "busy", done: "good", failed: "bad" }

function noticeView({ id, state, text, progress, offers = [], typed, sent }: Notice): View {
  return html`<div id="notice" class="notice toast ${TONES[state]}" role="${state === "failed" ? "alert" : "status"}" data-id="${id}" data-state="${state}" data-sent="${sent}" tabindex="-1">
    <p>${text}</p>${state === "busy" && html`<progress aria-label="At work"></progress><p class="quiet">${progress}</p>`}
    ${typed && html`<pre>${typed}</pre>`}
    ${state !== "busy" && html`<div class="actions">${offers.map((offer) => button(offer))}<button type="button" data-close>Close</button></div>`}
  </div>`
}

export function frame({ title, tab, body, isLive, isWide }: Page, notice?: Notice): View {
  const links = Object.entries(TABS).map(
    ([href, label]) => html`<a href="${href}" aria-current="${href === tab ? "page" : "false"}">${label}</a>`,
  )
  const isBusy = notice?.state === "busy"
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · Perks</title>
  <link rel="icon" href="icon.svg">
  <link rel="stylesheet" href="style.css">
  <script src="main.browser.js" type="module"></script>
</head>
<body class="${isWide ? "wide" : ""}">
  <header><a class="skip" href="#main">Skip to the content</a><span class="brand"><img src="icon.svg" alt="">Perks</span><nav aria-label="Pages">${links}</nav></header>
  <p id="offline" class="notice bad" role="alert" hidden>This page is out of date, since <code>perks ui</code> has ended.</p>
  <main id="main" ${(isLive || isBusy) && "data-live"}><fieldset id="page" role="presentation" ${isBusy && "disabled"}>${body}</fieldset>${notice && noticeView(notice)}</main>
  <dialog id="question" aria-labelledby="asked"><form method="dialog">
    <p id="asked"></p><div class="actions"><button value="" autofocus>Cancel</button><button id="agree" class="danger" value="yes">Go ahead</button></div>
  </form></dialog>
</body>
</html>`
}

export const errorPage = (message: string): Page => ({
  title: "Not found",
  body: html`<div class="empty"><h1>That did not work</h1><p>${message}</p><a href="./">Back to today</a></div>`,
})

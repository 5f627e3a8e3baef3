// Keeps a page up to date in place, so that the scroll, the focus, a selection and whatever is unfolded or typed all stay.

import { Idiomorph } from "./idiomorph.js"

const EVERY_MS = 2000
const BUSY_MS = 500
const TYPED = "textarea, input:not([type=hidden])"

const main = document.getElementById("main")
const announce = () => document.dispatchEvent(new Event("updated"))
let newest = 0

/** A part that has been fetched stays until its new content is there, so that the page does not jump meanwhile. */
function isFetchedPart(old, fresh) {
  if (!old.dataset?.loaded || !fresh.dataset?.src) return false
  if (old.dataset.src !== fresh.dataset.src) {
    old.dataset.src = fresh.dataset.src
    load(old)
  }
  return true
}

// Idiomorph's `ignoreActiveValue` is no use for typed text: it freezes all that is inside any element with the focus.
const callbacks = {
  beforeNodeMorphed: (old, fresh) => !old.matches?.("[data-own]") && !isFetchedPart(old, fresh),
  beforeNodeRemoved: (old) => !old.matches?.(".comment"),
  beforeAttributeUpdated: (name, node) =>
    name !== "open" && name !== "tabindex" && !(node.matches(TYPED) && (name === "value" || name === "checked")),
}

async function load(part) {
  const { src } = part.dataset
  part.dataset.loaded = "yes"
  const text = await fetch(src).then(
    (response) => response.text(),
    () => undefined,
  )
  if (text === undefined) delete part.dataset.loaded
  else if (part.dataset.src === src) Idiomorph.morph(part, text, { morphStyle: "innerHTML", callbacks })
  announce()
}

/** Fetches each part that is in view of an unfolded `details`. Long diffs have many, so one waits until it is near. */
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries)
      if (isIntersecting && !target.dataset.loaded && !target.closest("details:not([open])")) load(target)
  },
  { rootMargin: "1000px" },
)

export function watchParts() {
  watcher.disconnect()
  for (const part of main.querySelectorAll("[data-src]:not([data-loaded])")) watcher.observe(part)
}

/** Shows the answer to a request, unless a later one has been made. It returns whether the server has answered. */
export async function show(request) {
  const own = ++newest
  const response = await request.catch(() => undefined)
  const text = await response?.text().catch(() => undefined)
  if (own !== newest) return true
  document.getElementById("offline").hidden = text !== undefined && response.status !== 401
  const fresh = new DOMParser().parseFromString(text ?? "", "text/html")
  if (!fresh.getElementById("main")) return false
  const stateOf = () => `${main.querySelector("#notice")?.dataset.id} ${main.querySelector("#notice")?.dataset.state}`
  const before = stateOf()
  if (response.ok) history.replaceState(null, "", response.url)
  document.title = fresh.title
  document.body.className = fresh.body.className
  Idiomorph.morph(main, fresh.getElementById("main"), { callbacks })
  // An action may have changed an unfolded task, and a task that is at work changes by itself.
  const parts = main.querySelectorAll("details[open] > [data-loaded][data-src^=thread]")
  for (const part of parts) if (stateOf() !== before || part.querySelector(".verdict.busy")) load(part)
  announce()
  return true
}

export const refresh = () => show(fetch(location.href))

export async function keepLive(isPaused) {
  document.addEventListener("visibilitychange", () => document.hidden || isPaused() || refresh())
  for (;;) {
    const isBusy = main.querySelector("#notice[data-state=busy]")
    await new Promise((resolve) => setTimeout(resolve, isBusy ? BUSY_MS : EVERY_MS))
    if (!document.hidden && !isPaused() && main.matches("[data-live], :has(#notice[data-state=done])")) await refresh()
  }
}

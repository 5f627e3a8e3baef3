// The keys that move through a diff.

import { commentOn } from "./comments.browser.js"

const LINE = ".line:not(.twin)"
const FILE = ".file > summary, .task > details > summary"
const CHANGE = ".changed > .line:first-child"
const MOVES = {
  n: [FILE, 1],
  p: [FILE, -1],
  j: [CHANGE, 1],
  k: [CHANGE, -1],
  ArrowDown: [LINE, 1],
  ArrowUp: [LINE, -1],
}

function move(selector, step) {
  const from = document.activeElement
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING
  const all = [...document.querySelectorAll(selector)]
  const next = (step > 0 ? all : all.reverse()).find(
    (one) => from.compareDocumentPosition(one) & side && one.checkVisibility(),
  )
  if (!next) return
  if (next.matches(LINE)) next.tabIndex = -1
  next.focus({ preventScroll: true })
  next.scrollIntoView({ block: selector === LINE ? "nearest" : "center" })
}

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event
  if (key === "Escape" && target.matches(".comment textarea")) {
    const line = target.parentElement.previousElementSibling
    line.tabIndex = -1
    return line.focus()
  }
  if (ctrlKey || metaKey || altKey || target.closest("input, textarea, select, dialog")) return
  // Anywhere else, the arrows go on scrolling the page.
  if (!target.matches(LINE) && (key === "c" || key.startsWith("Arrow"))) return
  if (key !== "c" && !Object.hasOwn(MOVES, key)) return
  event.preventDefault()
  if (key === "c") commentOn(target)
  else move(...MOVES[key])
})

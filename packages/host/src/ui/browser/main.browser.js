// Sends the page's forms without leaving it. Each of them works without a script too, but for comments on lines.

import { commentsOf, forgetDraft, hasUnsent, showDrafts } from "./comments.browser.js"
import "./keys.browser.js"
import { keepLive, refresh, show, watchParts } from "./live.browser.js"

const LOOK_MS = 60_000
const UNSENT = "You have written a reply or comments, and not sent them. Keep the change as it is?"

const dialog = document.getElementById("question")
let isSending = false
let lookedAt = 0

/** The dialog is modal, so no click can reach the page behind it. */
function agrees(question) {
  document.getElementById("asked").textContent = question
  dialog.returnValue = ""
  dialog.showModal()
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  )
}

function addressNotice(id) {
  const address = new URL(location.href)
  if (id) address.searchParams.set("notice", id)
  else address.searchParams.delete("notice")
  history.replaceState(null, "", address)
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button))
  if (form.dataset.draft) body.set("comments", JSON.stringify(commentsOf(form.dataset.draft)))
  const isEarly = ["keep", "commit"].includes(button.value) && !form.closest("#notice") && hasUnsent()
  const question = [isEarly && UNSENT, form.dataset.question].filter(Boolean).join(" ")
  if (question && !(await agrees(question))) return
  isSending = true
  button.setAttribute("aria-busy", "true")
  document.getElementById("page").disabled = true
  // A reload before the answer has come then still shows the action, and how it ends.
  const ticket = Date.now()
  addressNotice(ticket)
  if (!(await show(fetch(`act?ticket=${ticket}`, { method: "POST", body }))))
    document.getElementById("page").disabled = false
  button.removeAttribute("aria-busy")
  isSending = false
  document.getElementById("notice")?.focus({ preventScroll: true })
}

document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("action") !== "act") return
  event.preventDefault()
  if (!isSending && !dialog.open) send(event.target, event.submitter)
})

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-select-all]"))
    for (const box of document.querySelectorAll("input[form=dismissal]")) box.checked = true
  if (!target.matches("[data-close]")) return
  addressNotice(undefined)
  refresh()
})

function settle() {
  const { sent, id } = document.getElementById("notice")?.dataset ?? {}
  // A notice outlasts a reload, and must not take away a draft that was begun after it.
  if (sent && sessionStorage.getItem("sent") !== `${location.pathname} ${id}`) {
    sessionStorage.setItem("sent", `${location.pathname} ${id}`)
    forgetDraft(sent)
  }
  showDrafts()
  watchParts()
}
document.addEventListener("updated", settle)
document.addEventListener("toggle", watchParts, true)

// The tasks that were unfolded are so again after a reload, with their drafts in view.
const unfolded = `unfolded ${new URLSearchParams(location.search).get("id")}`
for (const id of JSON.parse(sessionStorage.getItem(unfolded)) ?? [])
  document.getElementById(id)?.setAttribute("open", "")
addEventListener("pagehide", () => {
  const ids = [...document.querySelectorAll(".task > details[open]")].map(({ id }) => id)
  sessionStorage.setItem(unfolded, JSON.stringify(ids))
})

/** A tab that is left open all night is not being looked at, so only the user's own doing counts. */
function noteLook() {
  if (Date.now() - lookedAt < LOOK_MS) return
  lookedAt = Date.now()
  fetch("looked", { method: "POST" }).catch(() => {})
}
for (const type of ["pointerdown", "keydown", "wheel"]) document.addEventListener(type, noteLook, { passive: true })
if (!document.hidden) noteLook()

settle()
keepLive(() => isSending || dialog.open)

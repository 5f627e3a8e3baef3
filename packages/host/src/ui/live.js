// Keeps the parts of a page that are marked `data-live` up to date. Everything else works without a script.

const EVERY_MS = 2000
const FOCUSABLE = "a, button"

const stateOf = (page) => page.querySelector("[data-state]")?.dataset.state
const nameOf = (control) => control.getAttribute("href") ?? control.form?.outerHTML

function replace(region, fresh) {
  // An error is not in the fresh page, and a person may be about to copy what they have selected.
  if (region.querySelector(".notice[role=alert]") || !getSelection().isCollapsed) return
  if (region.innerHTML === fresh.innerHTML) return
  const focused = region.contains(document.activeElement) && nameOf(document.activeElement)
  for (const notice of fresh.querySelectorAll("#notice")) notice.removeAttribute("autofocus")
  region.replaceChildren(...fresh.childNodes)
  if (focused)
    [...region.querySelectorAll(FOCUSABLE)]
      .find((control) => nameOf(control) === focused)
      ?.focus({ preventScroll: true })
}

async function refresh() {
  const response = await fetch(location.href).catch(() => undefined)
  document.getElementById("offline").hidden = Boolean(response?.ok)
  if (!response?.ok) return
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html")
  if (stateOf(fresh) !== stateOf(document)) return location.replace(location.href.replace(/&notice=.*|#.*/, ""))
  document.title = fresh.title
  for (const region of document.querySelectorAll("[data-live]")) replace(region, fresh.getElementById(region.id))
}

while (document.querySelector("[data-live]")) {
  await new Promise((resolve) => setTimeout(resolve, EVERY_MS))
  if (!document.hidden) await refresh()
}

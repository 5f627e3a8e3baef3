// Comments on the lines of a diff. They and the reply's own text are a draft in the browser's storage until they are sent.

const read = (draft) => JSON.parse(localStorage.getItem(`perks draft ${draft}`)) ?? { text: "", comments: [] }

function change(draft, edit) {
  const stored = read(draft)
  edit(stored)
  if (stored.text || stored.comments.length > 0) localStorage.setItem(`perks draft ${draft}`, JSON.stringify(stored))
  else localStorage.removeItem(`perks draft ${draft}`)
}

// A thread has several versions of a file, so a line is known by its text too.
const keyOf = ({ path, line, isOld, code }) => `${path} ${isOld ? "-" : "+"}${line} ${code}`
const codeOf = (line) => line.querySelector("code").textContent
const placeOf = ({ path, line, isOld }) => `${path}, ${isOld ? "old " : ""}line ${line}`
const element = (name, properties, ...children) => {
  const made = Object.assign(document.createElement(name), properties)
  made.append(...children)
  return made
}

export const commentsOf = (draft) => read(draft).comments

export const hasUnsent = () =>
  [...document.querySelectorAll("form[data-draft]")].some((form) => {
    const draft = read(form.dataset.draft)
    return [draft, ...draft.comments].some(({ text }) => text.trim())
  })

export function forgetDraft(draft) {
  localStorage.removeItem(`perks draft ${draft}`)
  for (const form of document.querySelectorAll(`form[data-draft="${draft}"]`)) form.reset()
}

function removeButton(draft, comment) {
  function onclick() {
    change(draft, (stored) => {
      stored.comments = stored.comments.filter((other) => keyOf(other) !== keyOf(comment))
    })
    showDrafts()
  }
  return element(
    "button",
    { type: "button", ariaLabel: `Remove the comment on ${placeOf(comment)}`, onclick },
    "Remove",
  )
}

function editor(draft, comment) {
  function oninput({ target }) {
    change(draft, ({ comments }) =>
      Object.assign(comments.find((other) => keyOf(other) === keyOf(comment)) ?? {}, { text: target.value }),
    )
    listComments()
  }
  const text = element("textarea", {
    value: comment.text,
    rows: 2,
    ariaLabel: `Comment on ${placeOf(comment)}`,
    oninput,
  })
  const onclick = () => document.querySelector(`form[data-draft="${draft}"] textarea`)?.focus()
  const toReply = element("button", { type: "button", onclick }, "Go to the reply, to send")
  const made = element(
    "div",
    { className: "comment" },
    text,
    element("div", { className: "actions" }, toReply, removeButton(draft, comment)),
  )
  made.dataset.key = keyOf(comment)
  return made
}

/** The reply's form lists every comment, since some may be in a file that is folded. */
function listComments() {
  for (const form of document.querySelectorAll("form[data-draft]")) {
    const { draft } = form.dataset
    const list = form.querySelector(".drafts")
    const comments = commentsOf(draft).filter(({ text }) => text.trim())
    if (list.dataset.shown === JSON.stringify(comments)) continue
    list.dataset.shown = JSON.stringify(comments)
    list.replaceChildren(
      ...comments.map((comment) =>
        element(
          "li",
          {},
          element("code", {}, placeOf(comment)),
          element("span", {}, comment.text),
          removeButton(draft, comment),
        ),
      ),
    )
  }
}

export function showDrafts() {
  for (const form of document.querySelectorAll("form[data-draft]"))
    if (form.elements.text !== document.activeElement) form.elements.text.value = read(form.dataset.draft).text
  for (const section of document.querySelectorAll("[data-comments]")) {
    const draft = section.dataset.comments
    const comments = commentsOf(draft)
    for (const shown of section.querySelectorAll(".comment"))
      if (!comments.some((comment) => keyOf(comment) === shown.dataset.key)) shown.remove()
    for (const comment of comments) {
      const lines = `.diff[data-path="${CSS.escape(comment.path)}"] [data-${comment.isOld ? "old" : "new"}="${comment.line}"]`
      for (const line of section.querySelectorAll(lines))
        if (codeOf(line) === comment.code && line.nextElementSibling?.dataset.key !== keyOf(comment))
          line.after(editor(draft, comment))
    }
  }
  listComments()
}

export function commentOn(line) {
  const draft = line.closest("[data-comments]")?.dataset.comments
  if (!draft) return
  const { old, new: number = old } = line.dataset
  const comment = {
    path: line.closest(".diff").dataset.path,
    line: Number(number),
    isOld: old !== undefined,
    code: codeOf(line),
    text: "",
  }
  change(draft, ({ comments }) => comments.some((other) => keyOf(other) === keyOf(comment)) || comments.push(comment))
  showDrafts()
  line.nextElementSibling.querySelector("textarea").focus()
}

document.addEventListener("click", ({ target }) => {
  const line = target.matches(".number") && target.parentElement
  if (line) commentOn(line.matches(".twin") ? line.nextElementSibling : line)
})

document.addEventListener("input", ({ target }) => {
  const draft = target.name === "text" && target.form?.dataset.draft
  if (draft) change(draft, (stored) => Object.assign(stored, { text: target.value }))
})

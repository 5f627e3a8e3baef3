// A run's change, file by file. One page holds a bounded number of lines, and links to the rest.

import type { Ledger, Row } from "@agent-perks/ledger"
import { diffOf } from "@agent-perks/workspace/changes"
import { parsePatch, type StructuredPatch } from "diff"
import { html, raw } from "hono/html"
import { spellOutControls } from "../runs/render.ts"
import { size } from "./cards.ts"
import { highlightLines } from "./highlight.ts"
import { count, page, runLink, type View } from "./layout.ts"

const PAGE_LINES = 1000
const PAGE_CHARACTERS = 200_000
/** On a run's own page, no one file takes the room of all the others. */
const FILE_LINES = 300

interface Line {
  /** `@` starts a hunk, and a backslash is git's remark on a missing newline. */
  sign: string
  text: string
  before?: number
  after?: number
}

interface FileDiff {
  path: string
  remark: string
  lines: Line[]
}

const KINDS: Record<string, string> = { "+": "added", "-": "removed", " ": "same" }

function remarkOn(patch: StructuredPatch, oldPath: string): string {
  const { isCreate, isDelete, isRename, isBinary, oldMode, newMode } = patch
  const kind =
    newMode === "120000" ? "link" : newMode === "100755" ? "executable" : oldMode && newMode && `mode ${newMode}`
  return [isCreate && "new", isDelete && "deleted", isRename && `was ${oldPath}`, isBinary && "binary", kind]
    .filter(Boolean)
    .join(", ")
}

function toFile(patch: StructuredPatch): FileDiff {
  const [oldPath = "", newPath = ""] = [patch.oldFileName, patch.newFileName].map((name) =>
    spellOutControls(name?.replace(/^[ab]\//, "") ?? ""),
  )
  const lines = patch.hunks.flatMap(({ oldStart, newStart, lines }): Line[] => {
    let [before, after] = [oldStart, newStart]
    const numbered = lines.map((line) => {
      const sign = line.charAt(0)
      return {
        sign,
        text: line.slice(1),
        before: "- ".includes(sign) ? before++ : undefined,
        after: "+ ".includes(sign) ? after++ : undefined,
      }
    })
    return newStart > 1 ? [{ sign: "@", text: `Line ${newStart}` }, ...numbered] : numbered
  })
  return { path: patch.isDelete ? oldPath : newPath, remark: remarkOn(patch, oldPath), lines }
}

const filesOf = async (ledger: Ledger, row: Row): Promise<FileDiff[]> => {
  const diff = await diffOf(ledger, row)
  return diff ? parsePatch(`${diff}\n`).map(toFile) : []
}

/** As many of `lines` as fit, from the start. */
function fitting(lines: Line[], room: { lines: number; characters: number }): Line[] {
  const taken: Line[] = []
  for (const line of lines) {
    if (room.lines <= 0 || line.text.length > room.characters) break
    taken.push(line)
    room.lines--
    room.characters -= line.text.length
  }
  return taken
}

/** The old and the new text are highlighted apart, since each is code by itself and their mixture is not. */
function table(path: string, lines: Line[]): View {
  const coloured = new Map<Line, string | undefined>()
  for (const side of ["before", "after"] as const) {
    const own = lines.filter((line) => line[side] !== undefined)
    const markup = highlightLines(
      path,
      own.map(({ text }) => text),
    )
    for (const [index, line] of own.entries()) coloured.set(line, markup[index])
  }
  const rows = lines.map((line) => {
    const { sign, text, before, after } = line
    if (!KINDS[sign]) return html`<tr class="hunk"><td colspan="3">${text}</td></tr>`
    const ending = sign !== " " && text.endsWith("\r") && html`<span class="quiet" title="A carriage return">␍</span>`
    return html`<tr class="${KINDS[sign]}"><td>${before}</td><td>${after}</td><td>${raw(coloured.get(line))}${ending}</td></tr>`
  })
  return html`<table class="diff">${rows}</table>`
}

function fileView(id: string, file: FileDiff, index: number, from: number, shown: Line[]): View {
  const { path, remark, lines } = file
  const countOf = (sign: string): number => lines.filter((line) => line.sign === sign).length
  const left = lines.length - from - shown.length
  const more = html`<a class="more" href="file?id=${id}&index=${index}&from=${from + shown.length}">Show ${shown.length > 0 ? "more: " : "its "}${count(left)} lines${shown.length > 0 && " are left"}</a>`
  return html`<details class="file" ${shown.length > 0 && "open"}>
    <summary><code>${path}</code><span class="quiet">${remark}</span>${size({ added: countOf("+"), removed: countOf("-") })}</summary>
    ${shown.length > 0 && table(path, shown)}${left > 0 && more}
  </details>`
}

export async function diffView(ledger: Ledger, row: Row): Promise<View> {
  const room = { lines: PAGE_LINES, characters: PAGE_CHARACTERS }
  const files = await filesOf(ledger, row)
  return html`${files.map((file, index) => fileView(row.id, file, index, 0, fitting(file.lines.slice(0, FILE_LINES), room)))}`
}

export async function filePage(ledger: Ledger, row: Row, index: number, from: number): Promise<View> {
  const files = await filesOf(ledger, row)
  const [file, next] = [files[index], files[index + 1]]
  if (!file) throw new Error("The change has no such file.")
  const rest = file.lines.slice(from)
  const taken = fitting(rest, { lines: PAGE_LINES, characters: PAGE_CHARACTERS })
  // A line that is longer than a page gets a page to itself.
  const shown = taken.length > 0 ? taken : rest.slice(0, 1)
  const body = html`<p class="date"><a href="${runLink(row.id)}#change">Back to the run</a></p>
    ${fileView(row.id, file, index, from, shown)}
    ${next && html`<a class="more" href="file?id=${row.id}&index=${index + 1}">Next file: ${next.path}</a>`}`
  return page(file.path, undefined, body)
}

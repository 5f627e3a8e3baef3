// A change, file by file. One answer holds a bounded number of lines, and the browser fetches the rest when asked.

import { type Ledger, type Row, readRow } from "@agent-perks/ledger"
import { spanOf } from "@agent-perks/workspace/changes"
import { html } from "hono/html"
import { count, lazy, size, type View } from "../parts.ts"
import { type FileDiff, filesOf, type Line } from "./files.ts"
import { linesView } from "./lines.ts"

const PAGE_LINES = 800
const PAGE_CHARACTERS = 200_000
const PAGE_FILES = 300

/** A run's whole change, or only what it has added to the change of the run `since`. */
export interface Compared {
  row: Row
  since?: string
}

async function filesFor(ledger: Ledger, { row, since }: Compared): Promise<FileDiff[]> {
  const span = await spanOf(ledger, row)
  return filesOf({ ...span, from: readRow(ledger, since ?? "")?.details.change?.tip ?? span.from })
}

const queryOf = ({ row, since }: Compared): string => `id=${row.id}${since ? `&since=${since}` : ""}`

/** A part of a change that is fetched when it is unfolded. `what` is `diff` for its files, and `file` for the lines of one. */
export function lazyDiff(what: "diff" | "file", compared: Compared, more = ""): View {
  const address = `${what}?${queryOf(compared)}${more}`
  return lazy(`${address}&part`, address)
}

/** As many of `lines` as fit, from the start. */
function fitting(lines: Line[], room: { lines: number; characters: number }): Line[] {
  const taken: Line[] = []
  for (const line of lines) {
    if (room.lines <= 0 || line.bytes.length > room.characters) break
    taken.push(line)
    room.lines--
    room.characters -= line.bytes.length
  }
  return taken
}

const more = (label: string, part: View): View =>
  html`<details class="rest"><summary>${label}</summary>${part}</details>`

/** A page of one file's lines. */
export async function fileView(ledger: Ledger, compared: Compared, index: number, from: number): Promise<View> {
  const file = (await filesFor(ledger, compared))[index]
  if (!file) throw new Error("The change has no such file.")
  const rest = file.lines.slice(from, from + PAGE_LINES)
  const taken = fitting(rest, { lines: PAGE_LINES, characters: PAGE_CHARACTERS })
  // A line that is longer than a page gets a page to itself.
  const shown = taken.length > 0 ? taken : rest.slice(0, 1)
  const left = file.lines.length - from - shown.length
  const next = lazyDiff("file", compared, `&index=${index}&from=${from + shown.length}`)
  return html`${linesView(file, shown)}${left > 0 && more(`Show more: ${count(left)} lines are left`, next)}`
}

/** The list of a change's files, and each file, from the one at `from` on. */
export async function diffView(ledger: Ledger, compared: Compared, from = 0): Promise<View> {
  const all = await filesFor(ledger, compared)
  if (all.length === 0) return html`<p class="quiet">No file has changed.</p>`
  const files = all.slice(from, from + PAGE_FILES)
  const room = { lines: PAGE_LINES, characters: PAGE_CHARACTERS }
  const anchorOf = (index: number): string => `file-${compared.row.id}-${compared.since ?? ""}-${from + index}`
  const about = (file: FileDiff): View => html`<span class="quiet">${file.remarks.join(", ")}</span>${size(file)}`
  const list = files.map(
    (file, index) => html`<li><a href="#${anchorOf(index)}"><code>${file.path}</code></a>${about(file)}</li>`,
  )
  const views = files.map((file, index) => {
    const { path, lines, isFolded } = file
    const fits = !isFolded && fitting(lines, room).length === lines.length
    const body = fits ? linesView(file, lines) : lazyDiff("file", compared, `&index=${from + index}`)
    return html`<details id="${anchorOf(index)}" class="file" ${!isFolded && "open"}><summary><code>${path}</code>${about(file)}</summary>${lines.length > 0 && body}</details>`
  })
  const left = all.length - from - files.length
  const rest =
    left > 0 &&
    more(`Show more: ${count(left)} files are left`, lazyDiff("diff", compared, `&from=${from + files.length}`))
  return html`${all.length > 1 && html`<ul class="box files">${list}</ul>`}${views}${rest}`
}

// The lines of one file. The markup is the same at any width: on a wide screen, the style sheet puts old and new side by side.

import { html, raw } from "hono/html"
import type { View } from "../parts.ts"
import { type FileDiff, type Line, visible } from "./files.ts"
import { highlightLines } from "./highlight.ts"
import { changedCharacters, withMarks } from "./words.ts"

const isChanged = ({ sign }: Line): boolean => sign === "+" || sign === "-"

/** Splits lines into stretches of changed ones, and stretches of all others. */
function stretchesOf(lines: Line[]): Line[][] {
  const stretches: Line[][] = []
  for (const line of lines) {
    const last = stretches.at(-1)
    if (last && (line.sign === "\\" || isChanged(line) === isChanged(last[0] as Line))) last.push(line)
    else stretches.push([line])
  }
  return stretches
}

/** The old and the new text are highlighted apart, since each is code by itself and their mixture is not. */
function markupOf(path: string, lines: Line[]): Map<Line, string> {
  const markup = new Map<Line, string>()
  const sides = lines.some(({ sign }) => sign === "-") ? (["before", "after"] as const) : (["after"] as const)
  for (const side of sides) {
    const own = lines.filter((line) => line[side] !== undefined)
    const coloured = highlightLines(
      path,
      own.map(({ bytes }) => visible(bytes)),
    )
    for (const [index, line] of own.entries()) markup.set(line, coloured[index] ?? "")
  }
  for (const stretch of stretchesOf(lines)) {
    const [removed = [], added = []] = ["-", "+"].map((wanted) => stretch.filter(({ sign }) => sign === wanted))
    for (const [index, old] of removed.slice(0, added.length).entries()) {
      const pair = [old, added[index] as Line] as const
      const changed = changedCharacters(visible(pair[0].bytes), visible(pair[1].bytes))
      for (const [side, line] of pair.entries())
        markup.set(line, changed ? withMarks(markup.get(line) ?? "", changed[side] ?? []) : (markup.get(line) ?? ""))
    }
  }
  return markup
}

export function linesView({ path, added, removed }: FileDiff, lines: Line[]): View {
  const markup = markupOf(path, lines)
  const hasSides = added > 0 && removed > 0
  function lineView(line: Line): View {
    const { sign, bytes, before, after } = line
    if (!markup.has(line)) return html`<div class="hunk">${bytes}</div>`
    const ending = sign !== " " && bytes.endsWith("\r") && html`<span class="quiet" title="A carriage return">␍</span>`
    const cells = (number?: number): View =>
      html`<span class="number">${number}</span><code>${raw(markup.get(line))}${ending}</code>`
    if (sign === "-") return html`<div class="line removed" data-old="${before}">${cells(before)}</div>`
    const twin = sign === " " && hasSides && html`<div class="line twin" aria-hidden="true">${cells(before)}</div>`
    return html`${twin}<div class="line ${sign === "+" ? "added" : "same"}" data-new="${after}">${cells(after)}</div>`
  }
  const stretches = stretchesOf(lines).map(
    (stretch) =>
      html`<div class="stretch ${isChanged(stretch[0] as Line) ? "changed" : ""}">${stretch.map(lineView)}</div>`,
  )
  return html`<div class="diff ${hasSides ? "sides" : ""}" data-path="${path}">${stretches}</div>`
}

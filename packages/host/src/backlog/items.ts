// Finds the items of a list in Markdown, each with its line.

import { Lexer, type Token, type Tokens } from "marked"

export interface Item {
  /** Its place among the list's items, from 1. */
  number: number
  line: number
  isTicked: boolean
  /** Its first paragraph, without the bullet and the box. */
  head: string
  /** The rest of what is indented under it. */
  detail: string
  /** Which of the `notes` stand above it. */
  notes: number[]
}

export interface Items {
  items: Item[]
  /** The text above the first item, and then each stretch of text between two items. */
  notes: string[]
  warnings: string[]
}

export class ListError extends Error {
  constructor(line: number, problem: string) {
    super(`line ${line}: ${problem}`)
  }
}

const BULLET = /^\s*(?:[-*+]|\d+[.)])\s*/
const BOX = /^\[([ xX])\](?:\s+|$)/
/** Markdown takes these for plain text, so their tasks would be lost without a word. */
const BROKEN_BOX =
  /^ ?(?:(?:[-*+•–]|\d+[.)])?\[\s*x?\s*\]|[•–] \[.?\]|(?:[-*+]|\d+[.)])\s+(?:\[(?:|\s{2,}|[^\S ]| x|x )\]|\[ \]\S))(?![(:])/i
const STARTS_BLOCK = /^\s*(?:$|[-*+]\s|\d+[.)]\s|```|~~~|>|#|\||<)/

const indentOf = (line: string): number => line.replaceAll("\t", "    ").search(/\S/)
const lineCount = (text: string): number => text.trimEnd().split("\n").length

/** The lines from `start` up to `end`, counted from 0. */
type Span = Record<"start" | "end", number> & { token: Token }

/** The span of each block and of each top-level item. The lexer keeps no positions, so each is found by its first line. */
function spansOf(lines: string[]): Span[] {
  const blocks = Lexer.lex(lines.join("\n")).flatMap((token) =>
    token.type === "list" ? (token as Tokens.List).items : token,
  )
  let from = 0
  return blocks.flatMap((token) => {
    const raw = token.raw.trimStart()
    if (!raw) return []
    const first = raw.split("\n", 1).join().trim()
    let start = from
    while (start < lines.length - 1 && lines[start]?.trim() !== first) start++
    from = start + lineCount(raw)
    return { token, start, end: from }
  })
}

/** People indent two spaces under `1.`, which for Markdown is too little. What is indented so still belongs to the item above. */
function withIndented(spans: Span[], lines: string[]): Span[] {
  const merged: Span[] = []
  const indentAt = ({ start }: Span): number => indentOf(lines[start] ?? "")
  for (const span of spans) {
    const last = merged.at(-1)
    if (last?.token.type === "list_item" && indentAt(span) >= indentAt(last) + 2) last.end = span.end
    else merged.push(span)
  }
  return merged
}

function splitItem(text: string, below: string[]): Pick<Item, "head" | "detail"> {
  const end = below.findIndex((line) => STARTS_BLOCK.test(line))
  const [wrapped, rest] = end < 0 ? [below, []] : [below.slice(0, end), below.slice(end)]
  const indent = rest.reduce((least, line) => (line.trim() ? Math.min(least, line.search(/\S/)) : least), 80)
  const detail = rest.map((line) => line.slice(indent)).join("\n")
  return { head: [text, ...wrapped].map((line) => line.trim()).join("\n"), detail: detail.trim() }
}

export function readItems(text: string): Items {
  const lines = text.split(/\r\n?|\n/)
  // A colour code before a bullet would make its item a part of the one above.
  const coded = lines.findIndex((line) => line.includes("\x1b") || line.includes("\0"))
  if (coded >= 0) throw new ListError(coded + 1, "It has a colour code or a NUL. Save the list as plain UTF-8 text.")
  const spans = withIndented(spansOf(lines), lines)
  const wordsOf = ({ start }: Span): string => (lines[start] ?? "").replace(BULLET, "")
  const hasBox = (span: Span): boolean => span.token.type === "list_item" && BOX.test(wordsOf(span))
  const hasBoxes = spans.some(hasBox)
  const found: Items = { items: [], notes: [], warnings: [] }
  let between: string[] = []

  for (const span of spans) {
    const { token, start, end } = span
    const own = lines.slice(start, end)
    const broken =
      token.type === "list_item" || token.type === "paragraph" ? own.findIndex((line) => BROKEN_BOX.test(line)) : -1
    if (broken >= 0)
      throw new ListError(start + broken + 1, 'That is not quite a box. Write it as "- [ ] ", with those spaces.')
    if (token.type !== "list_item" || (hasBoxes && !hasBox(span))) {
      if (token.type === "list_item" && found.items.length > 0)
        found.warnings.push(`line ${start + 1}: This item has no box, while others have, so it is no task.`)
      else if (!/^\s*<!--/.test(token.raw) && token.type !== "hr") between.push(own.join("\n"))
      continue
    }
    if (between.length > 0 || found.notes.length === 0) found.notes.push(between.join("\n\n"))
    between = []
    const words = wordsOf(span)
    found.items.push({
      number: found.items.length + 1,
      line: start + 1,
      isTicked: /^\[x\]/i.test(words) && hasBox(span),
      ...splitItem(words.replace(BOX, ""), own.slice(1)),
      notes: [...new Set([0, found.notes.length - 1])],
    })
  }
  return found
}

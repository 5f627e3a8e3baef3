import { columns } from "@agent-perks/system"
import type { MarkedToken, Token, Tokens } from "marked"
import { asMarkedTokens, imageLabel, targetOf, textOf } from "./markdown.ts"

/** A table with a longer cell is not aligned, because every other row would be padded to that length. */
const MAX_ALIGNED_CELL = 60

const indent = (text: string, first: string, rest = " ".repeat(first.length)): string =>
  first + text.trimEnd().replaceAll("\n", `\n${rest}`)

function link(target: string, label: string): string {
  if (!target || target.startsWith("data:") || [label, `mailto:${label}`].includes(target)) return label
  return label ? `${label} (${target})` : target
}

function table({ header, rows }: Tokens.Table): string {
  const cells = [header, ...rows].map((row) => row.map(({ tokens }) => toText(tokens)))
  const aligned = cells.every((row) => row.every((cell) => cell.length <= MAX_ALIGNED_CELL))
  return aligned ? columns(cells) : cells.map((row) => row.join(" | ")).join("\n")
}

function list({ ordered, start, items }: Tokens.List): string {
  return items
    .map(({ tokens }, index) => indent(toText(tokens), ordered ? `${Number(start) + index}. ` : "- "))
    .join("\n")
}

function render(token: MarkedToken): string {
  switch (token.type) {
    case "space":
    case "def":
      return ""
    case "heading": {
      const text = toText(token.tokens)
      return `${text}\n${(token.depth === 1 ? "=" : "-").repeat(Math.min(text.length, 72))}\n\n`
    }
    case "paragraph":
      return `${toText(token.tokens)}\n\n`
    case "blockquote":
      return `${indent(toText(token.tokens), "> ", "> ")}\n\n`
    case "code":
      return `${indent(token.text, "    ")}\n\n`
    case "table":
      return `${table(token)}\n\n`
    case "list":
      return `${list(token)}\n\n`
    case "hr":
      return "----\n\n"
    case "checkbox":
      return token.checked ? "[x] " : "[ ] "
    case "strong":
    case "em":
      return toText(token.tokens)
    case "del":
      return `~~${toText(token.tokens)}~~`
    case "br":
      return "\n"
    case "link":
      return link(targetOf(token), toText(token.tokens))
    case "image":
      return link(targetOf(token), imageLabel(token))
    case "text":
      // A text token has child tokens only when it is a line of a list item.
      return token.tokens ? `${toText(token.tokens)}\n` : textOf(token)
    default:
      return token.text
  }
}

/** Markdown as plain text, with each link's URL spelled out. */
export function toText(tokens: Token[]): string {
  return asMarkedTokens(tokens).map(render).join("")
}

import { escapeUTF8 as escapeHtml } from "entities/escape"
import type { MarkedToken, Token, Tokens } from "marked"
import { safeUrl } from "../fields.ts"
import { asMarkedTokens, imageLabel, targetOf, textOf } from "./markdown.ts"
import { LIGHT, layoutTable, MONO } from "./theme.ts"

const HEADING_SIZES = [24, 19, 16]
const SPACED = "margin:0 0 16px"
const BLOCK = `width="100%" style="${SPACED};table-layout:fixed"`
const RULE = `1px solid ${LIGHT.rule}`

function link(target: string, label: string): string {
  const url = safeUrl(target)
  if (url) return `<a class="link" href="${escapeHtml(url)}" style="color:${LIGHT.link}">${label}</a>`
  return target && !target.startsWith("data:") && escapeHtml(target) !== label
    ? `${label} (${escapeHtml(target)})`
    : label
}

function table({ header, rows }: Tokens.Table): string {
  const cell = ({ tokens, align, header }: Tokens.TableCell): string => {
    const shared = `align="${align ?? "left"}" valign="top"`
    return header
      ? `<th class="tint" ${shared} bgcolor="${LIGHT.tint}" style="border-bottom:${RULE}">${toHtml(tokens)}</th>`
      : `<td ${shared} style="border-bottom:${RULE}">${toHtml(tokens)}</td>`
  }
  const body = [header, ...rows].map((row) => `<tr>${row.map(cell).join("")}</tr>`).join("\n")
  const style = `border-collapse:collapse;font-size:14px;line-height:20px;color:${LIGHT.ink}`
  const grid = `<table class="grid ink" width="100%" cellpadding="8" cellspacing="0" style="${style}">${body}</table>`
  return `<div style="${SPACED};overflow-x:auto">${grid}</div>\n`
}

function code({ text }: Tokens.Code): string {
  const style = `margin:0;font-family:${MONO};font-size:13px;line-height:20px;white-space:pre-wrap;word-wrap:break-word`
  // HTML parsers drop a line break right after <pre>, so one is added to preserve the code's own first line.
  const pre = `<pre class="ink" style="${style};color:${LIGHT.ink}">\n${escapeHtml(text)}</pre>`
  return layoutTable(
    `<td class="tint" bgcolor="${LIGHT.tint}" style="padding:14px 16px;border-radius:8px">${pre}</td>`,
    BLOCK,
  )
}

function list({ ordered, start, items }: Tokens.List): string {
  const tag = ordered ? "ol" : "ul"
  const body = items.map(({ tokens }) => `<li style="margin:0 0 4px">${toHtml(tokens)}</li>`).join("\n")
  return `<${tag}${ordered ? ` start="${start}"` : ""} style="${SPACED};padding:0 0 0 24px">${body}</${tag}>\n`
}

function heading({ depth, tokens }: Tokens.Heading, first: boolean): string {
  const size = HEADING_SIZES[depth - 1] ?? 15
  const style = `margin:${first ? 0 : 24}px 0 10px;font-size:${size}px;line-height:${size + 8}px;color:${LIGHT.ink}`
  return `<h${depth} class="ink" style="${style}">${toHtml(tokens)}</h${depth}>\n`
}

function render(token: MarkedToken, index: number): string {
  switch (token.type) {
    case "space":
    case "def":
      return ""
    case "heading":
      return heading(token, index === 0)
    case "paragraph":
      return `<p style="${SPACED}">${toHtml(token.tokens)}</p>\n`
    case "blockquote": {
      const style = `padding:14px 0 0 16px;border-left:3px solid ${LIGHT.rule};color:${LIGHT.muted}`
      return layoutTable(`<td class="rule muted" style="${style}">${toHtml(token.tokens)}</td>`, BLOCK)
    }
    case "code":
      return code(token)
    case "table":
      return table(token)
    case "list":
      return list(token)
    case "hr":
      return `<hr class="rule" style="margin:24px 0;border:0;border-top:${RULE}">\n`
    case "checkbox":
      return token.checked ? "☑ " : "☐ "
    case "strong":
    case "em":
    case "del":
      return `<${token.type}>${toHtml(token.tokens)}</${token.type}>`
    case "codespan": {
      const style = `padding:1px 4px;font-family:${MONO};font-size:13px;background-color:${LIGHT.tint}`
      return `<code class="tint" style="${style}">${escapeHtml(token.text)}</code>`
    }
    case "br":
      return "<br>"
    case "link":
      return link(targetOf(token), token.tokens.map(insideLink).join("") || escapeHtml(token.href))
    case "image":
      return link(targetOf(token), escapeHtml(imageLabel(token)))
    case "text":
      return token.tokens ? toHtml(token.tokens) : escapeHtml(textOf(token))
    default:
      return escapeHtml(token.text)
  }
}

/** An image inside a link, such as a badge, becomes its label, because links cannot be nested. */
const insideLink = (token: Token): string =>
  token.type === "image" ? escapeHtml(imageLabel(token as Tokens.Image)) : toHtml([token])

/** Renders Markdown as HTML with inline styles. All tags come from this file, and the body's text is always escaped. */
export function toHtml(tokens: Token[]): string {
  return asMarkedTokens(tokens).map(render).join("")
}

import { escapeUTF8 as escapeHtml } from "entities/escape"
import type { Brand } from "../brand.ts"
import { safeUrl } from "../fields.ts"
import { toHtml } from "./html.ts"
import { parseMarkdown } from "./markdown.ts"
import { toText } from "./text.ts"
import { LIGHT, layoutTable, SANS, STYLE_SHEET, textColorOn } from "./theme.ts"

/** Gmail hides what follows the first 102 kB or so behind a link, and has been seen to do so sooner. */
const CLIP_BYTES = 90_000

export interface Content {
  subject: string
  /** Markdown. */
  body: string
  firstname?: string
  ctaUrl?: string
  ctaLabel?: string
}

export interface Rendered {
  html: string
  text: string
  warning?: string
}

function button(url: string, label: string, color: string): string {
  const style = `display:inline-block;padding:12px 24px;font-size:15px;font-weight:bold;text-decoration:none`
  const link = `<a href="${escapeHtml(url)}" style="${style};color:${textColorOn(color)}">${escapeHtml(label)}</a>`
  const cell = `<td bgcolor="${color}" style="border-radius:8px;mso-padding-alt:12px 24px">${link}</td>`
  return layoutTable(cell, 'style="margin:8px 0 20px"')
}

function page({ name, color, footer }: Brand, subject: string, preview: string, content: string): string {
  const font = `font-family:${SANS};word-wrap:break-word`
  const card = `class="card pad ink" bgcolor="${LIGHT.card}"`
  const rows = [
    `<td bgcolor="${color}" class="pad" style="padding:20px 32px;border-radius:12px 12px 0 0;${font};font-size:18px;line-height:24px;font-weight:bold;color:${textColorOn(color)}">${escapeHtml(name)}</td>`,
    `<td ${card} dir="auto" style="padding:30px 32px 14px;border-radius:0 0 12px 12px;${font};font-size:16px;line-height:25px;color:${LIGHT.ink}">\n${content}</td>`,
    `<td class="pad muted" align="center" style="padding:20px 32px;${font};font-size:12px;line-height:18px;color:${LIGHT.muted}">${escapeHtml(footer).replaceAll("\n", "<br>")}</td>`,
  ]
  // Outlook for Windows does not support max-width, so it gets a fixed-width table.
  const column = `<!--[if mso]><table role="presentation" width="600" cellpadding="0" cellspacing="0" border="0"><tr><td><![endif]-->
${layoutTable(rows.join("</tr>\n<tr>"), 'width="100%" style="max-width:600px;table-layout:fixed"')}
<!--[if mso]></td></tr></table><![endif]-->`
  return `<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="supported-color-schemes" content="light dark">
<title>${escapeHtml(subject)}</title>
<style>${STYLE_SHEET}</style>
<!--[if mso]><style>td,th,p,li,h1,h2,h3,h4,h5,h6{font-family:'Segoe UI',Arial,sans-serif!important}</style><![endif]-->
</head>
<body class="page" style="margin:0;padding:0;background-color:${LIGHT.page}">
<div style="display:none;mso-hide:all">${escapeHtml(preview)}</div>
${layoutTable(`<td class="page edge" align="center" bgcolor="${LIGHT.page}" style="padding:32px 16px">${column}</td>`)}
</body>
</html>
`
}

/** Renders the branded HTML part and the plain-text part. */
export function renderEmail(brand: Brand, { subject, body, firstname, ctaUrl, ctaLabel }: Content): Rendered {
  const tokens = parseMarkdown(body)
  const url = ctaUrl && safeUrl(ctaUrl)
  if (ctaUrl && !url) throw new Error("The button's link must be a whole http, https or mailto URL.")
  const label = ctaLabel || brand.ctaLabel
  const greeting = firstname && `Hi ${firstname},`

  const main = toHtml(tokens)
  const hello = greeting ? `<p style="margin:0 0 16px">${escapeHtml(greeting)}</p>\n` : ""
  const action = url ? button(url, label, brand.color) : ""
  const clipped = Buffer.byteLength(main) > CLIP_BYTES
  // An inbox shows `preview` beside the subject. Without it, it would show the brand's name and the greeting.
  const opening = toText(tokens.filter(({ type }) => type === "paragraph").slice(0, 1))
  const preview = opening.slice(0, 140).toWellFormed().trim()
  const html = page(brand, subject, preview, hello + (clipped ? action + main : main + action))

  const parts = [greeting, toText(tokens).trimEnd(), url && `${label}: ${url}`, brand.footer && `-- \n${brand.footer}`]
  const kilobytes = Math.round(Buffer.byteLength(html) / 1000)
  return {
    html,
    text: `${parts.filter(Boolean).join("\n\n")}\n`,
    warning: clipped ? `The HTML has ${kilobytes} kB, and Gmail clips an email after about 100 kB.` : undefined,
  }
}

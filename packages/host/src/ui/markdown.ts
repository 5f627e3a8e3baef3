// A model's reply as HTML. Its own HTML stays text, and an image becomes a link, since fetching one would tell a stranger.

import { html, raw } from "hono/html"
import { Marked } from "marked"
import type { View } from "./parts.ts"

const asText = (text: string): string => String(html`${text}`)

/** `label` is HTML already. Where the link leads is shown on hover, and only a web or mail address becomes one. */
function link(href: string, label: string): string {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return label
  return String(html`<a href="${href}" title="${href}" rel="noreferrer noopener" target="_blank">${raw(label)}</a>`)
}

const parser = new Marked({
  // Without these two there are no HTML tokens, and marked escapes such text as it does any other.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image: ({ href, text }) => link(href, asText(`Image: ${text || href}`)),
    link({ href, tokens }) {
      return link(href, this.parser.parseInline(tokens))
    },
    heading({ tokens }) {
      return `<h3>${this.parser.parseInline(tokens)}</h3>`
    },
  },
})

export const markdown = (text: string): View =>
  html`<div class="prose">${raw(parser.parse(text, { async: false }))}</div>`

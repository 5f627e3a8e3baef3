import { plain } from "@agent-perks/system"
import { decodeHTMLStrict } from "entities/decode"
import { Marked, type MarkedToken, type Token, type Tokens } from "marked"

const MAX_BODY_BYTES = 262_144
const MAX_DEPTH = 40
const MAX_CELLS = 50_000

/** No extension is in use, so every token is one of marked's own. */
export const known = (tokens: Token[]): MarkedToken[] => tokens as MarkedToken[]

const tooDeep = (): Error =>
  new Error(`The body's quotes, lists or emphasis nest deeper than the limit of ${MAX_DEPTH} levels.`)

function lex(body: string): Token[] {
  let cells = 0
  const marked = new Marked({
    // People expect the line breaks of a letter to stay.
    breaks: true,
    tokenizer: {
      // With no rule for HTML, a tag is text like any other, and `List<String>` survives.
      html: () => undefined,
      tag: () => undefined,
      // Short rows are filled up to the header's width, so cells are counted before marked makes them.
      table(source) {
        const [, , alignment = "", rows = ""] = this.rules.block.table.exec(source) ?? []
        cells += (alignment.match(/-+/g)?.length ?? 0) * rows.trimEnd().split("\n").length
        if (cells > MAX_CELLS) throw new Error(`The body's tables pass the limit of ${MAX_CELLS} cells. Attach them.`)
        return false
      },
    },
  })
  try {
    return marked.lexer(body)
  } catch (error) {
    throw error instanceof RangeError ? tooDeep() : error
  }
}

function innerOf(token: MarkedToken): Token[] {
  if (token.type === "table") return [token.header, ...token.rows].flat().flatMap(({ tokens }) => tokens)
  return token.type === "list" ? token.items : ("tokens" in token && token.tokens) || []
}

/** The length of all link targets. One long URL can be referred to many times. */
function measureLinks(tokens: Token[], depth = 0): number {
  if (depth > MAX_DEPTH) throw tooDeep()
  return known(tokens).reduce(
    (sum, token) => sum + ("href" in token ? token.href.length : 0) + measureLinks(innerOf(token), depth + 1),
    0,
  )
}

/** Pasted terminal output brings colour codes, which a mail client would show as debris. */
export const withoutControls = (body: string): string => plain(body.replace(/\r\n?/g, "\n"))

export function parseMarkdown(body: string): Token[] {
  const bytes = Buffer.byteLength(body)
  if (bytes > MAX_BODY_BYTES)
    throw new Error(`The body has ${bytes} bytes, and the limit is ${MAX_BODY_BYTES}. Shorten it, or attach it.`)
  const tokens = lex(withoutControls(body))
  if (measureLinks(tokens) > MAX_BODY_BYTES)
    throw new Error(`Spelled out, the body's links pass the limit of ${MAX_BODY_BYTES} characters.`)
  return tokens
}

export const textOf = ({ text }: Tokens.Text): string => decodeHTMLStrict(text)

/** Entities count in `[label](target)`, and not in a bare URL. */
export const targetOf = ({ raw, href }: Tokens.Link | Tokens.Image): string =>
  /^!?\[/.test(raw) ? decodeHTMLStrict(href) : href

/** An image becomes a link: loading it would tell its server whatever the model put into its URL. */
export const imageLabel = ({ text }: Tokens.Image): string => (text ? `Image: ${decodeHTMLStrict(text)}` : "Image")

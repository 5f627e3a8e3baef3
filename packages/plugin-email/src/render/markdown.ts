import { plain } from "@agent-perks/system"
import { decodeHTMLStrict } from "entities/decode"
import { Marked, type MarkedToken, type Token, type Tokens } from "marked"

const MAX_BODY_BYTES = 262_144
const MAX_DEPTH = 40
const MAX_CELLS = 50_000

/** No extension is in use, so every token is one of marked's own. */
export const asMarkedTokens = (tokens: Token[]): MarkedToken[] => tokens as MarkedToken[]

const tooDeep = (): Error =>
  new Error(`The body's quotes, lists or emphasis nest deeper than the limit of ${MAX_DEPTH} levels.`)

/** Whether the stars or underscores that begin `source` belong to a glob, a product such as 2*3*4, or a name such as `__init__.py`. */
function isLiteral(source: string, previous: string): boolean {
  if (/^__?[a-z\d_]{1,40}__(?:\.\w|[(/])|^\*{1,2}(?:\.\w{1,10}(?![\w*])|\/\*)/.test(source)) return true
  return /^[/.]\*|^[\w)]\*[\w(]/.test(previous + source.slice(0, 2)) && !/^\*\*[^/]/.test(source)
}

function lex(body: string): Token[] {
  let cells = 0
  const marked = new Marked({
    // In an email, people expect single line breaks to be kept.
    breaks: true,
    tokenizer: {
      // With HTML parsing off, tags are ordinary text, so `List<String>` is not lost.
      html: () => undefined,
      tag: () => undefined,
      // A single tilde means "about" or a range far more often than it means struck-through text.
      del: (source) => (source.startsWith("~~") ? false : undefined),
      emStrong: (source, _, previous = "") => (isLiteral(source, previous) ? undefined : false),
      // marked pads short rows to the header's width, so cells are counted before it allocates them.
      table(source) {
        const [, , alignment = "", rows = ""] = this.rules.block.table.exec(source) ?? []
        cells += (alignment.match(/-+/g)?.length ?? 0) * rows.trimEnd().split("\n").length
        if (cells > MAX_CELLS) throw new Error(`The body's tables exceed the limit of ${MAX_CELLS} cells. Attach them.`)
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

/** The total length of all link targets. Reference links can repeat one long URL many times. */
function measureLinks(tokens: Token[], depth = 0): number {
  if (depth > MAX_DEPTH) throw tooDeep()
  return asMarkedTokens(tokens).reduce(
    (sum, token) => sum + ("href" in token ? token.href.length : 0) + measureLinks(innerOf(token), depth + 1),
    0,
  )
}

/** Removes control codes, such as the colours in pasted terminal output, which a mail client would show as junk. */
export const withoutControls = (body: string): string => plain(body.replace(/\r\n?/g, "\n"))

export function parseMarkdown(body: string): Token[] {
  const bytes = Buffer.byteLength(body)
  if (bytes > MAX_BODY_BYTES)
    throw new Error(`The body has ${bytes} bytes, and the limit is ${MAX_BODY_BYTES}. Shorten it, or attach it.`)
  const tokens = lex(withoutControls(body))
  if (measureLinks(tokens) > MAX_BODY_BYTES)
    throw new Error(
      `The body's links exceed the limit of ${MAX_BODY_BYTES} characters, since each use of a [reference] repeats its address.`,
    )
  return tokens
}

export const textOf = ({ text }: Tokens.Text): string => decodeHTMLStrict(text)

/** HTML entities are decoded in `[label](target)`, but not in a bare URL. */
export const targetOf = ({ raw, href }: Tokens.Link | Tokens.Image): string =>
  /^!?\[/.test(raw) ? decodeHTMLStrict(href) : href

/** Images are shown as links, because loading one would send its server any data that the model put in its URL. */
export const imageLabel = ({ text }: Tokens.Image): string => (text ? `Image: ${decodeHTMLStrict(text)}` : "Image")

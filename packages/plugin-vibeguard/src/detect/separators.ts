import { COLOUR, NEXT_LINE, sticky } from "./text.ts"

const GAP = `(?:[ \\t]|${COLOUR}){0,48}`
export const QUOTE = "\\\\{0,7}[\"'`]|&quot;"
const CLOSE = `(?:${QUOTE}|\\*\\*)?\\]?`

/** What YAML allows between a colon and a value on the next line: a block's header, or a comment. */
const BLOCK = String.raw`(?:[|>][-+\d]{0,2}(?: +#[^\n]{0,100})?|#[^\n]{0,100})${NEXT_LINE}(?![\w.-]{1,64}:\s)`

/** Fields that describe a named value, and may come between its name and the value itself. */
const DETAILS = String.raw`(?:,?${GAP}(?:${NEXT_LINE})?"?(?:[tT]ype|[sS]ensitive|[sS]ecret|[eE]nabled|[dD]escription|[rR]equired|NoEcho|id|name(?==)|class|serializeAs)"?[:=] ?(?:"[^"\n]{0,100}"|[^\s",][^\n",]{0,100})){1,3}`

export type Syntax = "sign" | "pair" | "element" | "argument" | "space" | "prose"

/** The separators that may come between a name and its value, in the order that they are tried. */
export const SEPARATORS: readonly (readonly [Syntax, RegExp])[] = [
  // name="password" value="…", and Kubernetes' name and value on two lines
  [
    "pair",
    sticky(
      `${CLOSE},?${GAP}(?:${NEXT_LINE})?(?:${QUOTE})?[\\w:]{0,16}[vV]alue(?:${QUOTE})?${GAP}[:=]${GAP}(?:${BLOCK}|${NEXT_LINE}(?![\\w.-]{1,64}:\\s))?`,
    ),
  ],
  ["pair", sticky(`${CLOSE}: ?\\{${GAP}(?:${NEXT_LINE})?"?value"?: ?`)],
  ["pair", sticky(`${CLOSE}(?:: ?\\{?)?${DETAILS},?${GAP}(?:${NEXT_LINE})?"?(?:[vV]alue|[dD]efault)"?[:=] ?`)],
  // A YAML anchor or type tag
  ["sign", sticky(String.raw`: (?:&[\w-]{1,40}|!!str|!!binary) `)],
  // A colon on the next line, and a C# property
  ["sign", sticky(String.raw`"?${NEXT_LINE}: | \{ get;[a-z; ]{0,20}\} = `)],
  ["element", sticky(`</(?:name|key)>(?:${NEXT_LINE})?${GAP}<value>`)],
  // A Terraform variable
  ["pair", sticky(String.raw`" \{[^{}]{0,200}?\b(?:default|value) {0,12}= (?=")`)],
  ["sign", sticky(`:${GAP}(?=[|>])${BLOCK}| = <<[-~]?\\w{1,20}${NEXT_LINE}`)],
  ["sign", sticky(String.raw`(?:\??: ?[&\w][\w<>[\]|.' ]{1,28}?| string| As String|\[\d*\]) ?= (?=[bru@]?["'\x60])`)],
  [
    "sign",
    sticky(
      `${CLOSE}${GAP}(?::{1,3}=|=>|<-|:-|(?:[?.+]|\\?\\?|\\|\\|)=|[:：=](?![:=]))(?:\\*\\*)?${GAP}(?:${NEXT_LINE}(?=["'])|\\[(?:${NEXT_LINE})?(?=["']))?`,
    ),
  ],
  [
    "prose",
    sticky(
      `[:：](?: +#[^\\n]{0,100})?(?:${NEXT_LINE}){1,2}(?:- )?(?=[^\\s:]{8,200}(?:$|[\\r\\n]))|%3[AD]|%22%3A%22| ?(?:是|为|為|は|[는은])[:：]?${GAP}`,
    ),
  ],
  // An XML value on a line of its own
  ["element", sticky(`>(?:${NEXT_LINE}){1,3}`)],
  ["element", sticky(String.raw`(?:"|(?: [\w:]{1,20}="[^"]{0,40}"){1,3}|</key>\s{0,40}<string)?>(?:<!\[CDATA\[)?`)],
  [
    "argument",
    sticky(
      `(?:${CLOSE}\\)?${GAP}(?:\\|\\||\\?\\?|or|[=!]={1,2}|<>|eq|ne)|(?:${QUOTE}),(?: default=|${NEXT_LINE})?|\\((?:${NEXT_LINE})?|\\.equals\\(|(?:["']\\) )?\\{|["']\\)\\.(?:type|fill|send_?[kK]eys|unwrap_or|orElse)\\()${GAP}(?=\\\\*["'])`,
    ),
  ],
  [
    "prose",
    sticky(
      String.raw`(?:(?: (?:is|was) [a-z]{1,16})? (?:for|of|to|on) [^\s:]{1,40}(?: [^\s:]{1,30}){0,3}?)?(?:(?: is| was| to|'s)(?: now| set to| still)?:?|(?: (?:has been|was) [a-z]{1,16})?:) ${GAP}`,
    ),
  ],
  // The next item in a YAML list of arguments, or the next line of a command
  ["prose", sticky(`(?<=--[\\w-]{1,48})(?: \\\\)?${NEXT_LINE}(?:- )?(?=[^\\s-]\\S*(?: \\\\)?(?:$|[\\r\\n]))`)],
  // A table's next cell, an arrow, or the flag that takes a named secret's value
  ["prose", sticky(`\\x60?${GAP}(?:[|│→]|->|-(?= )|--(?:body|value|secret-string)=?|-b )${GAP}`)],
  ["space", sticky(`[ \\t]${GAP}`)],
]

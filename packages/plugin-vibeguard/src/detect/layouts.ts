// Rules for secrets that YAML, JSON or code has set apart from the name or flag that explains them.

import { assignments } from "./assignments.ts"
import { CONTEXT_RULES } from "./context-rules.ts"
import { categoryOfName, secretTypeOf } from "./names.ts"
import { isReferenceOrDummy } from "./references.ts"
import { createScanner, type Rule, type Scanner } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import type { Span } from "./span.ts"
import { before, endAt, isSymbolMix, matchAt, NEXT_LINE, sticky } from "./text.ts"
import { credential } from "./values.ts"

const BETWEEN_ITEMS = new RegExp(String.raw`["']?(?:,(?:${NEXT_LINE}| ?)|${NEXT_LINE}- )["']?|["']?\](?=\s|$)`, "g")
const FLAG_ITEM = /(?:[ ,]?["'[]|[,-] ["']?)--?[A-Za-z]/y
const [LIST_BEFORE, LIST_AFTER] = [300, 600]
let commandScanner: Scanner | undefined

/** Joins the items around a flag into a command line, and applies the rules for commands to that. */
const argumentLists: Rule = {
  name: "argument list",
  triggers: [
    ' "--',
    ',"--',
    "- --",
    ", --",
    ...[..."apuwk"].flatMap((letter) => [`"-${letter}`, `- -${letter}`, `, -${letter}`]),
  ],
  find(text, at, found) {
    if (endAt(FLAG_ITEM, text, at) < 0) return
    const from = Math.max(0, at - LIST_BEFORE)
    const lineEnd = text.slice(at + LIST_AFTER, at + 2 * LIST_AFTER).search(/[\n,]|$/)
    const list = text.slice(from, at + LIST_AFTER + lineEnd)
    const gaps: { at: number; removed: number }[] = []
    let removed = 0
    const command = list.replace(BETWEEN_ITEMS, (gap: string, index: number) => {
      gaps.push({ at: index - removed, removed: removed + gap.length - 1 })
      removed += gap.length - 1
      // In code, an unquoted item after a quoted one is a variable or a keyword argument.
      return /^["'],[^"']*$/.test(gap) ? "\n" : " "
    })
    commandScanner ??= createScanner([...CONTEXT_RULES, assignments])
    for (const span of commandScanner(command)) {
      const start = from + span.start + (gaps.findLast((gap) => gap.at < span.start)?.removed ?? 0)
      const value = command.slice(span.start, span.end)
      const followsFlag = /(?:^|[ "'[])-[\w-]+[ =]?(?:[\w.@-]+:)?$/.test(before(command, span.start, 80))
      if (followsFlag && text.startsWith(value, start)) found.push({ ...span, start, end: start + value.length })
    }
    return at + LIST_AFTER / 2
  },
}

const NEXT_LOGIN = sticky(
  String.raw`[^]{0,120}?(?:${NEXT_LINE}(?:- )?|["'])["']?[a-z_][\w.-]{0,31}:(?!//)((?:[^\s"'\\]|\\(?![nr"])){1,200})`,
)

/** Finds the `user:password` entries of cloud-init's `chpasswd`, and of the command's here-document. */
const chpasswd: Rule = {
  name: "chpasswd list",
  triggers: ["chpasswd"],
  find(text, at, found) {
    // A command that ends with chpasswd has been given its input already.
    if (!/^chpasswd(?:["']?:|[ \w-]{0,20}<<)/.test(text.slice(at, at + 32))) return undefined
    let end = at
    for (let login = matchAt(NEXT_LOGIN, text, end); login; login = matchAt(NEXT_LOGIN, text, end)) {
      const value = login[1] as string
      end += login[0].length
      if (value !== "RANDOM" && !isReferenceOrDummy(value))
        found.push(credential({ start: end - value.length, end }, "PASSWORD"))
    }
    return end
  },
}

/** Reports a value that comes before its name. `value` is the first group of `lead`, and the name is that of `rest`. */
function valueFirst(triggers: string[], lead: RegExp, rest: RegExp): Rule {
  return {
    name: "value before a secret's name",
    triggers,
    find(text: string, at: number, found: Span[]) {
      const name = matchAt(rest, text, at)?.[1]
      const type = name && secretTypeOf(name)
      const near = type ? before(text, at + 1, 300) : ""
      const match = type ? lead.exec(near) : null
      const value = match?.[1]
      if (!type || !match || !value || !(isSymbolMix(value) || isSecretValue(type, value, "loose"))) return undefined
      const start = at + 1 - near.length + match.index + match[0].lastIndexOf(value)
      found.push(credential({ start, end: start + value.length }, categoryOfName(name)))
      return undefined
    },
  }
}

export const LAYOUT_RULES: readonly Rule[] = [
  argumentLists,
  chpasswd,
  valueFirst(
    ['" ==', '" !=', '"==', '"!=', '".eq'],
    /["'`]([^\s"'`]{6,200})["'`]$/,
    /["'`](?: ?[=!]==? ?|\.equals\()\$?([\w.]{1,64})(?![\w.(])/y,
  ),
  valueFirst(['" = "$'], /"([^\s"$]{6,200})"$/, /" = "\$\{?(\w{1,64})\}?"/y),
  valueFirst([' key="', ' name="'], / value="([^\s"]{6,200})" $/, / (?:key|name)="([\w.:-]{1,64})"/y),
  valueFirst(
    [" name:", '"name"', '"key"', " key:"],
    new RegExp(String.raw`[{-]\s*(?:\d+: +)?"?value"?: ?["']?([^\s"',]{6,200})["']?,?(?:${NEXT_LINE}| )?"?$`),
    /.(?:name|key)"?: ?["']?([\w.-]{1,64})/y,
  ),
]

import { isReferenceOrDummy } from "./references.ts"
import type { Rule } from "./scanner.ts"
import type { Range } from "./span.ts"
import { before, lineBefore, matchAt } from "./text.ts"
import { credential } from "./values.ts"

const OPENING = /[dD]ata(?::(?=\r?\n)|\\?": ?\{)/y
/** A line, apart from the number that a tool puts before it. The groups are its indentation and the rest. */
const LINE = /\r?\n(?: {0,8}\d{1,7}(?:: |[|\t]))?([ \t]*)([^\r\n]*)/y
const YAML_VALUE = /^(?:[\w."'-]+: +["']?([^\s"'|>#][^"']*?)["']?|([\w+/-]+={0,2}))(?: +#.*| *)$/
const JSON_MEMBER = /[\s,]*(?:\d+: +)?\\?"[\w.-]+\\?": ?\\?"([^"\\]*)\\?"/y
const KIND = /\bkind\\?"?: ?\\?["']?(\w+)|^(?:\d+: )?---|\bapiVersion\b/gm
/** A secret often holds the rest of a connection's settings too. */
const PLAIN_SETTING = /\b(?:type|provider|host|port|database|username|user)["']?: +["']?$/
const NEARBY = 2000

interface Block {
  values: Range[]
  end: number
}

function yamlBlock(text: string, from: number, indent: number): Block {
  const block: Block = { values: [], end: from }
  for (let line = matchAt(LINE, text, from); line; line = matchAt(LINE, text, block.end)) {
    const [whole, spaces = "", rest = ""] = line
    if (rest && spaces.length <= indent) break
    block.end += whole.length
    const match = YAML_VALUE.exec(rest)
    const value = match?.[1] ?? match?.[2]
    const start = block.end - rest.length + rest.indexOf(value ?? "", match?.[1] ? rest.indexOf(":") : 0)
    if (value) block.values.push({ start, end: start + value.length })
  }
  return block
}

function jsonBlock(text: string, from: number): Block {
  const block: Block = { values: [], end: from }
  for (let member = matchAt(JSON_MEMBER, text, from); member; member = matchAt(JSON_MEMBER, text, block.end)) {
    const value = member[1] as string
    const start = block.end + member[0].lastIndexOf(value)
    block.values.push({ start, end: start + value.length })
    block.end += member[0].length
  }
  return block
}

/** People write `kind` before `data`, and kubectl prints it after. */
function isInSecret(text: string, start: number, end: number): boolean {
  const earlier = [...before(text, start, NEARBY).matchAll(KIND)].findLast((match) => !match[0].startsWith("api"))
  const [later] = text.slice(end, end + NEARBY).matchAll(KIND)
  return /^secret$/i.test(earlier?.[1] ?? "") || /^secret$/i.test(later?.[1] ?? "")
}

/** Finds each value under `data` and `stringData` of a Kubernetes secret, whatever its name. */
export const kubernetesSecrets: Rule = {
  triggers: ["data:", 'data"', "data\\"],
  find(text, at, found) {
    const opening = matchAt(OPENING, text, at)?.[0]
    const lead = opening && /(?:^(?: {0,8}\d{1,7}(?:: |[|\t]))?([ \t-]*)|")(string)?$/.exec(lineBefore(text, at))
    if (!opening || !lead) return undefined
    const from = at + opening.length
    const { values, end } = opening.endsWith("{") ? jsonBlock(text, from) : yamlBlock(text, from, lead[1]?.length ?? 0)
    if (values.length === 0 || !isInSecret(text, at, end)) return end
    for (const range of values) {
      const value = text.slice(range.start, range.end)
      if (
        !PLAIN_SETTING.test(before(text, range.start, 24)) &&
        !isReferenceOrDummy(value) &&
        (lead[2] || /^[\w+/-]+={0,2}$/.test(value))
      )
        found.push(credential(range, "SECRET"))
    }
    return end
  },
}

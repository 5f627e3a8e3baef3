import { stripUtf16Nuls } from "../detect/text.ts"

/** A line that sets a variable, or that did before it was commented out. */
const ASSIGNMENT = /^[ \t#]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(?:=|:[ \t])[ \t]*(.*)/gm
const QUOTED = /"((?:[^"\\]|\\.){0,16384})"|'([^']{0,16384})'|`([^`]{0,16384})`/sy
const SHELL_PART = /"((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)/g
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t" }

const unescaped = (text: string): string => text.replace(/\\(["\\$`])/g, "$1")

function readings(text: string, at: number, rest: string): string[] {
  QUOTED.lastIndex = at
  const quoted = QUOTED.exec(text)
  const line = rest.replace(/[ \t]#.*/, "").trim()
  const asShell = line.replace(SHELL_PART, (_, double, single, escaped) => single ?? escaped ?? unescaped(double))
  // dotenv ends an unquoted value at any `#`, a shell only after a space, and Docker not at all.
  if (!quoted) return [line, line.replace(/#.*/, ""), asShell]
  const inner = quoted[1] ?? quoted[2] ?? quoted[3] ?? ""
  const expanded = inner.replace(/\\(.)/g, (_, letter: string) => CONTROLS[letter] ?? letter)
  return [
    inner,
    ...(quoted[1] ? [unescaped(inner), expanded] : []),
    ...(line.length > quoted[0].length ? [asShell] : []),
  ]
}

/** Each variable of an env file, with every value that a program could read there. Loaders disagree on quotes and comments. */
export function readVariables(content: Uint8Array): [name: string, value: string][] {
  const text = stripUtf16Nuls(new TextDecoder().decode(content)).replace(/^\uFFFD+\0?/, "")
  return [...text.matchAll(ASSIGNMENT)].flatMap(({ 0: whole, 1: name = "", 2: rest = "", index }) => {
    const values = readings(text, index + whole.length - rest.length, rest)
    // Docker Compose reads `$$` as one dollar sign.
    const all = new Set([...values, ...values.map((value) => value.replaceAll("$$", "$"))])
    return [...all].map((value): [string, string] => [name, value])
  })
}

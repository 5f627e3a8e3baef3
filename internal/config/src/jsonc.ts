import { existsSync, readFileSync } from "node:fs"
import { type JsonObject, type KeyPath, messageOf } from "@agent-perks/system"
import * as jsonc from "jsonc-parser"

/** An error in a file that a person wrote. The message says where it is and what was expected. */
export class ConfigError extends Error {
  override readonly name = "ConfigError"
  readonly code = "PERKS_CONFIG"
}

/** A parsed JSONC text. `source` is its file, URL or environment variable. */
export interface Document {
  source: string
  text: string
  data: JsonObject
}

const CAUSES: Record<string, string> = {
  InvalidSymbol: "unexpected text; keys and strings need straight double quotes",
  PropertyNameExpected: "expected a key in double quotes",
  InvalidEscapeCharacter: "invalid escape; write each backslash twice",
  InvalidUnicode: "invalid escape; write each backslash twice",
  UnexpectedEndOfString: "the string has no closing quote",
  CloseBraceExpected: "expected a closing }",
  CloseBracketExpected: "expected a closing ]",
}

function position(source: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split(/\r\n?|\n/)
  return `${source}:${lines.length}:${(lines.at(-1) as string).length + 1}`
}

function findRepeatedKey(node: jsonc.Node): jsonc.Node | undefined {
  const seen = new Set<string>()
  for (const child of node.children ?? []) {
    const key = child.type === "property" ? child.children?.[0] : undefined
    const repeated = key && seen.has(key.value) ? key : findRepeatedKey(child)
    if (repeated) return repeated
    if (key) seen.add(key.value)
  }
  return undefined
}

/** Parses JSON with comments and trailing commas. A key given twice is an error, unless `lenient`. */
export function parseDocument(source: string, text: string, lenient = false): Document {
  const errors: jsonc.ParseError[] = []
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
  const [first] = errors
  if (first) {
    const code = jsonc.printParseErrorCode(first.error)
    const cause = CAUSES[code] ?? code.replace(/\B[A-Z]/g, " $&").toLowerCase()
    throw new ConfigError(`${position(source, text, first.offset)}: ${cause}`)
  }
  if (!tree) return { source, text, data: {} }
  if (tree.type !== "object") throw new ConfigError(`${position(source, text, tree.offset)}: expected an object, { … }`)
  const repeated = lenient ? undefined : findRepeatedKey(tree)
  if (repeated)
    throw new ConfigError(`${position(source, text, repeated.offset)}: "${repeated.value}" is given twice; keep one`)
  return { source, text, data: jsonc.getNodeValue(tree) }
}

/** A file's text without its byte order mark, or `undefined` when there is no such file. */
export function readText(file: string, lenient = false): string | undefined {
  if (!existsSync(file)) return undefined
  try {
    return new TextDecoder("utf-8", { fatal: !lenient }).decode(readFileSync(file))
  } catch (error) {
    throw new ConfigError(
      `${file}: ${error instanceof TypeError ? "not UTF-8 text; save it as UTF-8" : messageOf(error)}`,
    )
  }
}

/** Reads one of our settings files. A crash or a full disk leaves a file empty, which must not pass for "no guards". */
export function readSettingsText(file: string): string | undefined {
  const text = readText(file)
  if (text?.trim() === "") throw new ConfigError(`${file}: the file is empty. Restore it, write {} in it, or delete it`)
  return text
}

export function readDocument(file: string): Document | undefined {
  const text = readSettingsText(file)
  return text === undefined ? undefined : parseDocument(file, text)
}

/** `file:line:column` of a key, or of its nearest parent that the document has. */
export function locate({ source, text }: Document, path: KeyPath): string {
  const tree = jsonc.parseTree(text)
  for (let length = path.length; tree && length > 0; length--) {
    const node = jsonc.findNodeAtLocation(tree, path.slice(0, length))
    if (node) return position(source, text, (node.parent?.type === "property" ? node.parent : node).offset)
  }
  return source
}

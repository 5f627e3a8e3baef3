import { existsSync, readFileSync } from "node:fs"
import { type KeyPath, writeAtomic } from "@agent-perks/system"
import * as jsonc from "jsonc-parser"
import { type Document, parseDocument, readText } from "./jsonc.ts"
import { quoteUnquotedEnv, restoreUnquotedEnv } from "./unquoted-env.ts"

/** A file as `editDocument` sees it. An unquoted `{env:NAME}` is some string there, and never the variable's value. */
export function readEditable(file: string): Document | undefined {
  const text = readText(file)
  return text === undefined ? undefined : parseDocument(file, quoteUnquotedEnv(text))
}

function save(file: string, text: string): void {
  const mark = existsSync(file) && readFileSync(file, "utf8").startsWith("\uFEFF") ? "\uFEFF" : ""
  writeAtomic(file, mark + restoreUnquotedEnv(text), 0o644)
}

/** Appends below a last item that has a comment beside it. The library would move that comment to the new item. */
function appendBelowComment(text: string, path: KeyPath, value: unknown): jsonc.Edit[] | undefined {
  const tree = path.at(-1) === -1 ? jsonc.parseTree(text) : undefined
  const last = tree && jsonc.findNodeAtLocation(tree, path.slice(0, -1))?.children?.at(-1)
  if (!last) return undefined
  const end = last.offset + last.length
  const [rest, comma = "", lineEnd] = /^[ \t]*(,)?[ \t]*\/\/.*(\r?\n)/.exec(text.slice(end)) ?? []
  if (!rest) return undefined
  const indent = /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", last.offset) + 1))?.[0]
  return [
    { offset: end, length: 0, content: comma ? "" : "," },
    { offset: end + rest.length, length: 0, content: `${indent}${JSON.stringify(value)}${comma}${lineEnd}` },
  ]
}

/**
 * Sets one value in a JSONC file, which is created if need be. Comments, indentation, line ends and a byte order mark
 * stay. An index of -1 appends to a list, and `undefined` removes the key.
 */
export function editDocument(file: string, path: KeyPath, value: unknown): void {
  const before = readEditable(file)?.text ?? ""
  const text = jsonc.parseTree(before) ? before : `${before}${/[^\n]$/.test(before) ? "\n" : ""}{}\n`
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  "
  const formattingOptions = { insertSpaces: !indent.includes("\t"), tabSize: indent.includes("\t") ? 4 : indent.length }
  // A new key goes first: after the last one, it would come between that key and its trailing comment.
  const edits =
    appendBelowComment(text, path, value) ??
    jsonc.modify(text, [...path], value, { formattingOptions, getInsertionIndex: () => 0 })
  save(file, jsonc.applyEdits(text, edits))
}

/** The place of the comma that follows `from`, past any comments. */
function commaAfter(text: string, from: number): number | undefined {
  const scanner = jsonc.createScanner(text, true)
  scanner.setPosition(from)
  scanner.scan()
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined
}

/** Removes one item of a top-level list. The library would take the comments around the item with it. */
export function removeItem(file: string, key: string, index: number): void {
  const text = readEditable(file)?.text ?? ""
  const tree = jsonc.parseTree(text)
  const items = (tree && jsonc.findNodeAtLocation(tree, [key])?.children) ?? []
  const [item, previous] = [items[index], items[index - 1]]
  if (!item) return
  const end = item.offset + item.length
  const comma = commaAfter(text, end) ?? (previous && commaAfter(text, previous.offset + previous.length))
  // The item becomes a mark, so that the space around it can be tidied once the comma has gone.
  const edits = [{ offset: item.offset, length: item.length, content: "\0" }]
  if (comma !== undefined) edits.push({ offset: comma, length: 1, content: "" })
  save(file, jsonc.applyEdits(text, edits).replace(/^[ \t]*\0[ \t]*\r?\n|[ \t]*\0(?=[ \t]*\])|\0[ \t]*/m, ""))
}

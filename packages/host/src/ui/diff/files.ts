// A change as a list of files, in the order in which they are best read.

import { isUtf8 } from "node:buffer"
import { basename } from "node:path"
import { diffOfSpan, LOCK_FILE, type Span } from "@agent-perks/workspace/changes"
import { parsePatch, type StructuredPatch } from "diff"
import { LRUCache } from "lru-cache"
import { spellOutControls } from "../../runs/render.ts"

const LONG_FILE_LINES = 600
const MINIFIED_CHARACTERS = 1000
const GENERATED_PATH =
  /(^|\/)(dist|vendor|node_modules|__generated__)\/|\.(min\.\w+|map|snap|pb\.go)$|[._-](generated|gen|pb2)\.\w+$/
const GENERATED_MARK = /@generated|DO NOT EDIT/

export interface Line {
  /** `@` starts a hunk, and a backslash is git's remark on a missing newline. */
  sign: string
  /** One character for each byte. `visible` makes text of it. */
  bytes: string
  before?: number
  after?: number
}

export interface FileDiff {
  path: string
  remarks: string[]
  lines: Line[]
  added: number
  removed: number
  /** Set for a file that few people read, which comes last. */
  isFolded: boolean
}

/** Two lines that differ must look different, so a control character, or a byte that is no UTF-8, is spelt out. */
export function visible(bytes: string): string {
  const buffer = Buffer.from(bytes, "latin1")
  const text = isUtf8(buffer)
    ? buffer.toString()
    : bytes.replace(/[\x80-\xff]/g, (byte) => `<0x${byte.charCodeAt(0).toString(16)}>`)
  return spellOutControls(text.replace(/\r$/, ""))
}

function linesOf({ hunks }: StructuredPatch): Line[] {
  return hunks.flatMap(({ oldStart, newStart, lines }): Line[] => {
    let [before, after] = [oldStart, newStart]
    const numbered = lines.map((line) => {
      const sign = line.charAt(0)
      const isSame = sign === " "
      return {
        sign,
        bytes: line.slice(1),
        before: isSame || sign === "-" ? before++ : undefined,
        after: isSame || sign === "+" ? after++ : undefined,
      }
    })
    return newStart > 1 ? [{ sign: "@", bytes: `Line ${newStart}` }, ...numbered] : numbered
  })
}

/** The diff is read as bytes, and a path in it is UTF-8. */
const nameOf = (bytes = ""): string => Buffer.from(bytes.replace(/^[ab]\//, ""), "latin1").toString()

function toFile(patch: StructuredPatch, editedTests: string[]): FileDiff {
  const { isCreate, isDelete, isRename, isBinary, oldMode, newMode } = patch
  const [oldName = "", newName = ""] = [patch.oldFileName, patch.newFileName].map(nameOf)
  const path = isDelete ? oldName : newName
  const lines = linesOf(patch)
  const isGenerated =
    LOCK_FILE.test(basename(path)) ||
    GENERATED_PATH.test(path) ||
    lines.some(
      ({ bytes, after = 0 }) =>
        bytes.length > MINIFIED_CHARACTERS || (after > 0 && after <= 5 && GENERATED_MARK.test(bytes)),
    )
  const isTest = editedTests.includes(path) || editedTests.includes(oldName)
  const folded = !isTest && (isGenerated ? "generated" : lines.length > LONG_FILE_LINES && "long")
  const mode =
    newMode === "120000"
      ? "link"
      : newMode === "100755"
        ? "executable"
        : oldMode === "100755" && newMode && "no longer executable"
  const remarks = [
    isTest && "your test, edited",
    isCreate && "new",
    isDelete && "deleted",
    isRename && `was ${spellOutControls(oldName)}`,
    isBinary && "binary",
    mode,
    folded,
  ]
  const countOf = (wanted: string): number => lines.reduce((sum, { sign }) => sum + Number(sign === wanted), 0)
  return {
    path: spellOutControls(path),
    remarks: remarks.flatMap((remark) => remark || []),
    lines,
    added: countOf("+"),
    removed: countOf("-"),
    isFolded: Boolean(folded),
  }
}

/** Each folded file and each further page asks for the same two commits again. */
const known = new LRUCache<string, FileDiff[]>({
  maxSize: 500_000,
  sizeCalculation: (files) => files.reduce((sum, { lines }) => sum + lines.length + 1, 1),
})

export async function filesOf(span: Span): Promise<FileDiff[]> {
  const key = JSON.stringify([span.from, span.to, span.first])
  let files = known.get(key)
  if (!files) {
    const diff = await diffOfSpan(span, [], { encoding: "latin1" })
    const parsed = diff ? parsePatch(`${diff}\n`).map((patch) => toFile(patch, span.first)) : []
    files = parsed.toSorted((a, b) => Number(a.isFolded) - Number(b.isFolded))
    known.set(key, files)
  }
  return files
}

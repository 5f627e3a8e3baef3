import { stripVTControlCharacters } from "node:util"

/** Text cut to `length`, with an ellipsis where it was cut. */
export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text
}

/** Text on one line, cut to `length`. */
export const oneLine = (text: string, length: number): string => clip(text.replace(/\s+/g, " ").trim(), length)

// Text is often cut before VibeGuard sees it, and half a credential would not be recognised. So `headOf` and `tailOf` also
// drop the rest of any token that the cut went through.

const TOKEN = String.raw`[\w+/=.~:@%-]`
const CUT_AT_END = new RegExp(`(?<!${TOKEN})${TOKEN}{1,400}$`)
const CUT_AT_START = new RegExp(`^${TOKEN}{1,400}(?!${TOKEN})`)

/** At most the first `length` characters, with a mark where the text was cut. */
export function headOf(text: string, length: number): string {
  return text.length > length
    ? `${text
        .slice(0, length)
        .replace(CUT_AT_END, "")
        .slice(0, length - 1)
        .toWellFormed()}…`
    : text
}

/** At most the last `length` characters, with a mark where the text was cut. */
export function tailOf(text: string, length: number): string {
  return text.length > length
    ? `…${text
        .slice(-length)
        .replace(CUT_AT_START, "")
        .slice(1 - length)
        .toWellFormed()}`
    : text
}

/** Text as a pattern that matches only itself. */
export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
}

/** Text without control characters, so that a model's or a stranger's words cannot drive the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "")
}

/** Rows as left-aligned columns. */
export function columns(rows: readonly (readonly string[])[]): string {
  const widths: number[] = []
  for (const row of rows)
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length)
  return rows
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n")
}

declare const masked: unique symbol

/** Text that may leave the machine. Only a `Masker` makes it, so whatever posts or alerts cannot be handed anything else. */
export type SafeText = string & { readonly [masked]: true }

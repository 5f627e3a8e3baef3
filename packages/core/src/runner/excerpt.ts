/** Text cut to `length`, with a mark where it was. */
export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text
}

/** Text on one line, cut to `length`. */
export const oneLine = (text: string, length: number): string => clip(text.replace(/\s+/g, " ").trim(), length)

// Text is often cut before a redactor sees it, and half a credential would not be recognised. So the next two leave out what
// remains of a token that the cut went through.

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

import { categoryOfName, secretTypeOf } from "./names.ts"
import type { Rule } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import { endAt, lineBefore, matchAt } from "./text.ts"
import { credential } from "./values.ts"

const REST_OF_HEADER = /[A-Za-z]{0,7}(?:"? *[,;|\t][\w ,;|\t"-]{0,400}|"?)(?=\r?\n)/y
const ROW = /\r?\n([^\r\n]{1,4000})/y
const LINE_NUMBER = /^ *\d+: /
const RULER = /^[-+|=: ]*$/
const HEADING = /^ *(?:"?[A-Za-z][\w -]{0,40}"? *)?$/

/** Finds the values in a column whose heading suggests secrets, in a CSV file or a database client's table. */
export const tables: Rule = {
  triggers: ["passw", "secr", "token", "_key", " key"],
  find(text, at, found) {
    let end = endAt(REST_OF_HEADER, text, at + 1)
    if (end < 0) return
    const header = lineBefore(text, end).replace(LINE_NUMBER, "")
    const sign = /[,;|\t]/.exec(header)?.[0]
    // A list in source code has a space after each comma.
    if (!sign || header.includes(", ")) return end
    const names = header.split(sign)
    if (!names.every((name) => HEADING.test(name)) || names.filter((name) => name.trim()).length < 2) return end
    const types = names.map(secretTypeOf)

    for (let row = matchAt(ROW, text, end); row; row = matchAt(ROW, text, end)) {
      const line = (row[1] as string).replace(LINE_NUMBER, "")
      const cells = line.split(sign)
      if (cells.length !== names.length && !RULER.test(line)) break
      end += row[0].length
      let from = end - line.length
      for (const [column, cell] of cells.entries()) {
        const [type, value] = [types[column], cell.trim().replace(/^"(.*)"$/, "$1")]
        const start = from + cell.indexOf(value)
        if (type && isSecretValue(type, value, "loose"))
          found.push(credential({ start, end: start + value.length }, categoryOfName(names[column] as string)))
        from += cell.length + 1
      }
    }
    return end
  },
}

import { credential, NEXT_LINE } from "./assignments.ts"
import { categoryOfName, isSecretValue, sortOfName } from "./names.ts"
import type { Rule } from "./scanner.ts"
import { before, endAt, matchAt } from "./text.ts"

const OPENING = /(keys|tokens|secrets|passwords)["']? ?[:=] ?(?:[[{]|(?=\r?\n))/iy
const LEAD = `(?: ?,? ?(?:${NEXT_LINE})?)(?:- )?(?:["']?[\\w.@-]{1,64}["']?(?:: | = |:(?=["'])))?`
const MEMBER = new RegExp(String.raw`${LEAD}(?:"([^"\s]{1,400})"|'([^'\s]{1,400})'|([^\s"',]{1,400})(?=\r?\n|$))`, "y")

/** The members of a list or map whose name promises several secrets. It ends at the first member that is none. */
const members: Rule = {
  cues: ["keys", "tokens", "secrets", "passwords"],
  look(text, at, found) {
    let end = endAt(OPENING, text, at)
    if (end < 0) return
    const name = (/[\w-]*$/.exec(before(text, at, 40))?.[0] ?? "") + /^[a-z]+(?=s)/i.exec(text.slice(at, end))?.[0]
    const sort = sortOfName(name)
    // Bare `keys` are as often public ones, or those of a cache.
    if (!sort || sort === "maybe") return end
    for (let member = matchAt(MEMBER, text, end); member; member = matchAt(MEMBER, text, end)) {
      const value = member.findLast(Boolean) as string
      // Such lists also hold the names of secrets, so a member must look the part.
      if (!/\d/.test(value) || !isSecretValue(sort === "password" ? sort : "maybe", value, "loose")) break
      const start = end + member[0].lastIndexOf(value)
      found.push(credential({ start, end: start + value.length }, categoryOfName(name)))
      end += member[0].length
    }
    return end
  },
}

const INSERT = /insert into [^\s(]{1,128} ?\(([^()]{1,2000})\)\s{0,40}values/iy
const ROW_START = /\s{0,40},?\s{0,40}\(/y
const CELL = /\s{0,40}(?:'((?:[^'\\]|''|\\.){0,4000})'|[^,()']{0,200}(?:\([^()]{0,400}\))?)\s{0,40}[,)]/y

/** The values that an SQL statement puts in a column whose name promises secrets. */
const inserts: Rule = {
  cues: ["insert i"],
  look(text, at, found) {
    const match = matchAt(INSERT, text, at)
    if (!match) return
    const names = (match[1] as string).split(",").map((name) => name.replace(/\W/g, ""))
    let end = at + match[0].length
    if (!names.some(sortOfName)) return end
    while (endAt(ROW_START, text, end) >= 0) {
      end = ROW_START.lastIndex
      for (const name of names) {
        const cell = matchAt(CELL, text, end)
        if (!cell) return end
        const [sort, value, start] = [sortOfName(name), cell[1], end + cell[0].indexOf("'") + 1]
        if (sort && value && isSecretValue(sort, value, "quoted"))
          found.push(credential({ start, end: start + value.length }, categoryOfName(name)))
        end += cell[0].length
      }
    }
    return end
  },
}

export const COLLECTION_RULES: readonly Rule[] = [members, inserts]

import { categoryOfName, secretTypeOf } from "./names.ts"
import type { Rule } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import { before, endAt, matchAt, NEXT_LINE } from "./text.ts"
import { credential } from "./values.ts"

const OPENING = /(keys|tokens|secrets|passwords)["']? ?[:=] ?(?:[[{]|(?=\r?\n))/iy
const LEAD = `(?: ?,? ?(?:${NEXT_LINE})?)(?:- )?(?:["']?[\\w.@-]{1,64}["']?(?:: | = |:(?=["'])))?`
const MEMBER = new RegExp(String.raw`${LEAD}(?:"([^"\s]{1,400})"|'([^'\s]{1,400})'|([^\s"',]{1,400})(?=\r?\n|$))`, "y")

/** Finds the members of a list or map with a name such as `api_keys`. It stops at the first that is not a secret. */
const members: Rule = {
  triggers: ["keys", "tokens", "secrets", "passwords"],
  find(text, at, found) {
    let end = endAt(OPENING, text, at)
    if (end < 0) return
    const name = (/[\w-]*$/.exec(before(text, at, 40))?.[0] ?? "") + /^[a-z]+(?=s)/i.exec(text.slice(at, end))?.[0]
    const type = secretTypeOf(name)
    // A list named just `keys` often holds public keys or cache keys.
    if (!type || type === "maybe") return end
    for (let member = matchAt(MEMBER, text, end); member; member = matchAt(MEMBER, text, end)) {
      const value = member.findLast(Boolean) as string
      // Such lists may also hold the names of secrets, so a member must itself look like a secret.
      if (!/\d/.test(value) || !isSecretValue(type === "password" ? type : "maybe", value, "loose")) break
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

/** Finds the values that an SQL `INSERT` puts in a column whose name suggests secrets. */
const inserts: Rule = {
  triggers: ["insert into"],
  find(text, at, found) {
    const match = matchAt(INSERT, text, at)
    if (!match) return
    const names = (match[1] as string).split(",").map((name) => name.replace(/\W/g, ""))
    let end = at + match[0].length
    if (!names.some(secretTypeOf)) return end
    while (endAt(ROW_START, text, end) >= 0) {
      end = ROW_START.lastIndex
      for (const name of names) {
        const cell = matchAt(CELL, text, end)
        if (!cell) return end
        const [type, value, start] = [secretTypeOf(name), cell[1], end + cell[0].indexOf("'") + 1]
        if (type && value && isSecretValue(type, value, "quoted"))
          found.push(credential({ start, end: start + value.length }, categoryOfName(name)))
        end += cell[0].length
      }
    }
    return end
  },
}

export const COLLECTION_RULES: readonly Rule[] = [members, inserts]

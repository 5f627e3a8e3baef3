import { escapeRegex } from "@agent-perks/system"
import type { Rule } from "./scanner.ts"
import type { Label } from "./span.ts"
import { before, betweenHex, endAt, isAlphanumeric, isScrambled, looksRandom, matchAt, startsWord } from "./text.ts"
import { TOKEN_FORMATS } from "./token-formats.ts"

const token = (category: string): Label => ({ category, kind: "credential", evident: true })

/** Documentation fills a token's place with one sign. */
const BLANKED = /(?:x{12}|X{12}|0{20})[\w-]{0,4}$/

/** Within base64, as in a lock file or a data URL, any short prefix turns up by chance. */
const WITHIN_BASE64 = /(?:[A-Za-z0-9+/]{39}[+/]|sha\d{3}-[A-Za-z0-9+/]*)$/

function prefixed([category, prefixes, rest]: (typeof TOKEN_FORMATS)[number]): Rule {
  const cues = prefixes.split(" ")
  const pattern = new RegExp(`(?:${cues.map(escapeRegex).join("|")})${rest}`, "y")
  const label = token(category)
  return {
    cues,
    look(text, start, found) {
      const match = matchAt(pattern, text, start)
      if (!match) return
      const end = start + match[0].length
      // A word that merely ends in a prefix may run into a real token, but a long run is not read twice.
      if (!startsWord(text, start)) return end - 256
      const body = match.groups?.open
      if (BLANKED.test(before(text, end, 24)) || (body && !looksRandom(body) && !isScrambled(body))) return end - 256
      if (/^[A-Za-z0-9]{4}/.test(match[0]) && WITHIN_BASE64.test(before(text, start, 96))) return end
      found.push({ start, end, label })
      return end
    },
  }
}

/** A token whose fixed part is inside it. `head` matches the end of the text before the cue, and `tail` the rest. */
function marked(category: string, cues: string[], head: RegExp, tail: RegExp): Rule {
  const label = token(category)
  return {
    cues,
    look(text, at, found) {
      const end = endAt(tail, text, at)
      if (end < 0) return
      const lead = head.exec(before(text, at, 100))?.[0]
      if (lead !== undefined && looksRandom(text.slice(at - lead.length, end)))
        found.push({ start: at - lead.length, end, label })
      return found.at(-1)?.end === end ? end : end - 256
    },
  }
}

const JWT_PARTS = /ey[AJ][\w-]{8,}(?:\.[\w-]*={0,2}){0,4}/y
const JWT = token("JWT")

const jwt: Rule = {
  cues: ["eyj", "eya"],
  look(text, start, found) {
    let end = endAt(JWT_PARTS, text, start)
    if (end < 0) return
    const parts = text.slice(start, end).split(".")
    // Three parts are signed and five are encrypted. Any others belong to the sentence or file name around them.
    const own = parts.length === 5 && (parts[4] as string).length > 15 ? parts : parts.slice(0, 3)
    end = start + own.join(".").length
    if (own.length >= 3 && end - start > 30 && startsWord(text, start)) found.push({ start, end, label: JWT })
    return end
  },
}

const DISCORD_TAIL = /\.[\w-]{6}\.[\w-]{27,}/y
const DISCORD = token("DISCORD_TOKEN")

/** A bot's id in base64, a time and a signature. Decimal ids encode to few openings. */
const discord: Rule = {
  cues: ["mt", "mj", "mz", "nd", "nt", "nj", "nz", "od", "ot"].flatMap((two) => [...' =:"'].map((sign) => sign + two)),
  look(text, at, found) {
    const start = at + 1
    const dot = text[start + 24] === "." ? start + 24 : text[start + 26] === "." ? start + 26 : -1
    const end = isAlphanumeric(text.charCodeAt(at)) ? -1 : endAt(DISCORD_TAIL, text, dot)
    if (end < 0 || !/^[MNO]\w+$/.test(text.slice(start, dot)) || !looksRandom(text.slice(dot, end))) return
    found.push({ start, end, label: DISCORD })
    return end
  },
}

export const TOKEN_RULES: readonly Rule[] = [
  ...TOKEN_FORMATS.map(prefixed),
  jwt,
  discord,
  marked("TELEGRAM_TOKEN", [":aa"], /\d{6,12}$/, /:AA[\w-]{30,}/y),
  marked("MAIL_KEY", ["-us"], /[0-9a-f]{32}$/, /-us\d{1,2}\b/y),
  marked("MAIL_KEY", betweenHex("-"), /\b[0-9a-f]{31}$/, /[0-9a-f](?:-[0-9a-f]{8}){2}\b/y),
  marked("TERRAFORM_TOKEN", [".atlasv1."], /[A-Za-z0-9]{14}$/, /\.atlasv1\.[\w=-]{40,}/y),
  marked("AZURE_KEY", ["0q~"], /[\w~.-]{3}$/, /\dQ~[\w~.-]{30,36}/y),
  marked("AZURE_KEY", ["jqqj"], /[A-Za-z0-9+/]{32,60}$/, /JQQJ9[A-Za-z0-9+/]{19,}={0,2}/y),
  marked("FIREBASE_KEY", [":apa"], /[\w-]{11,22}$/, /:APA91b[\w-]{100,}/y),
  // Many smaller services name their keys in this way.
  marked(
    "API_KEY",
    ["_live_", "_test_", "_prod_", "_pat_", "_sk_", "_key_", "_api_", "_token_", "_secret_"],
    /\b(?!pk$|pub|cs$|pi$|cache$)[a-z][a-z0-9]{1,15}$/,
    /_(?:live|test|prod|pat|sk|key|api|token|secret)_(?=[A-Za-z]{0,30}\d)[A-Za-z0-9]{24}[\w-]*/y,
  ),
]

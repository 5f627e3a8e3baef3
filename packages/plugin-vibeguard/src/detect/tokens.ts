import { escapeRegex } from "@agent-perks/system"
import type { Rule } from "./scanner.ts"
import type { Label, Span } from "./span.ts"
import { before, betweenHex, endAt, isAlphanumeric, isScrambled, looksRandom, matchAt, startsWord } from "./text.ts"
import { TOKEN_FORMATS } from "./token-formats.ts"

const token = (category: string): Label => ({ category, kind: "credential", standalone: true })

/** Documentation shows a token as one repeated character. */
const BLANKED = /(?:x{12}|X{12}|0{20})[\w-]{0,4}$/

/** Within base64, as in a lock file or a data URL, any short prefix turns up by chance. */
const WITHIN_BASE64 = /(?:[A-Za-z0-9+/]{39}[+/]|sha\d{3}-[A-Za-z0-9+/]*)$/

function prefixed([category, prefixes, rest]: (typeof TOKEN_FORMATS)[number]): Rule {
  const triggers = prefixes.split(" ")
  // Most formats are never met, so start-up does not compile them.
  let pattern: RegExp | undefined
  const label = token(category)
  return {
    triggers,
    find(text, start, found) {
      pattern ??= new RegExp(`(?:${triggers.map(escapeRegex).join("|")})${rest}`, "y")
      const match = matchAt(pattern, text, start)
      if (!match) return
      const end = start + match[0].length
      // The prefix is inside a word. A real token may follow, so we skip only enough to avoid rescanning a long match.
      if (!startsWord(text, start)) return end - 256
      const body = match.groups?.random
      if (BLANKED.test(before(text, end, 24)) || (body && !looksRandom(body) && !isScrambled(body))) return end - 256
      if (/^[A-Za-z0-9]{4}/.test(match[0]) && WITHIN_BASE64.test(before(text, start, 96))) return end
      found.push({ start, end, label })
      return end
    },
  }
}

/** A rule for a token whose fixed part is in the middle. `head` matches the text before the trigger, and `tail` the rest. */
function infixed(category: string, triggers: string[], head: RegExp, tail: RegExp): Rule {
  const label = token(category)
  return {
    triggers,
    find(text, at, found) {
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
  triggers: ["eyj", "eya"],
  find(text, start, found) {
    let end = endAt(JWT_PARTS, text, start)
    if (end < 0) return
    const parts = text.slice(start, end).split(".")
    // A signed JWT has three parts and an encrypted one has five. Further parts belong to the text around it.
    const own = parts.length === 5 && (parts[4] as string).length > 15 ? parts : parts.slice(0, 3)
    end = start + own.join(".").length
    if (own.length >= 3 && end - start > 30 && startsWord(text, start)) found.push({ start, end, label: JWT })
    return end
  },
}

const DISCORD_TOKEN = /[MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}/y
const DISCORD = token("DISCORD_TOKEN")

function findDiscord(text: string, start: number, found: Span[]): number | undefined {
  const end = isAlphanumeric(text.charCodeAt(start - 1)) ? -1 : endAt(DISCORD_TOKEN, text, start)
  if (end < 0 || !looksRandom(text.slice(text.indexOf(".", start), end))) return undefined
  found.push({ start, end, label: DISCORD })
  return end
}

/**
 * A Discord token is a bot's id in base64, a time and a signature. A decimal id can start with only a few letter pairs. The
 * scanner reads the start of a text as it does a quote.
 */
const discord: Rule = {
  triggers: ["mt", "mj", "mz", "nd", "nt", "nj", "nz", "od", "ot"].flatMap((two) =>
    [...' =:"('].map((sign) => sign + two),
  ),
  find: (text, at, found) => findDiscord(text, at + 1, found),
}

export const TOKEN_RULES: readonly Rule[] = [
  ...TOKEN_FORMATS.map(prefixed),
  jwt,
  discord,
  infixed("TELEGRAM_TOKEN", [":aa"], /\d{6,12}$/, /:AA[\w-]{30,}/y),
  infixed("MAIL_KEY", ["-us"], /[0-9a-f]{32}$/, /-us\d{1,2}\b/y),
  infixed("MAIL_KEY", betweenHex("-"), /\b[0-9a-f]{31}$/, /[0-9a-f](?:-[0-9a-f]{8}){2}\b/y),
  infixed("TERRAFORM_TOKEN", [".atlasv1."], /[A-Za-z0-9]{14}$/, /\.atlasv1\.[\w=-]{40,}/y),
  infixed("AZURE_KEY", ["0q~"], /[\w~.-]{3}$/, /\dQ~[\w~.-]{30,36}/y),
  infixed("AZURE_KEY", ["jqqj"], /[A-Za-z0-9+/]{32,60}$/, /JQQJ9[A-Za-z0-9+/]{19,}={0,2}/y),
  infixed("FIREBASE_KEY", [":apa"], /[\w-]{11,22}$/, /:APA91b[\w-]{100,}/y),
  // Many smaller services name their keys in this way.
  infixed(
    "API_KEY",
    ["_live_", "_test_", "_prod_", "_pat_", "_sk_", "_key_", "_api_", "_token_", "_secret_"],
    /\b(?!pk$|pub|cs$|pi$|cache$)[a-z][a-z0-9]{1,15}$/,
    /_(?:live|test|prod|pat|sk|key|api|token|secret)_(?=[A-Za-z]{0,30}\d)[A-Za-z0-9]{24}[\w-]*/y,
  ),
]

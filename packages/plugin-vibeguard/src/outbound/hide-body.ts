import { isObject, type JsonObject } from "@agent-perks/system"
import type { Guard } from "../guard.ts"
import type { Mapping } from "../mapping/mapping.ts"
import { rewriteBody } from "./body.ts"
import { afterPrefix, type CleanPrefix, cleanPrefix } from "./clean-prefix.ts"
import type { HideBody } from "./wire.ts"

function parse(text: string): JsonObject {
  try {
    const body: unknown = JSON.parse(text)
    if (isObject(body)) return body
  } catch {
    // The parser's own message quotes the text.
  }
  throw new Error("its body is not a JSON object, so it cannot be checked")
}

/** The last check, for what no hook is shown: titles, earlier summaries, and MCP and subagent descriptions. */
export function hideBody({ sessions, debug }: Guard): HideBody {
  const prefixes = new WeakMap<Mapping, { prefix: CleanPrefix; version: number }>()

  return async function hide(text, sessionID) {
    const { mapping } = await sessions.open(sessionID)
    const check = (body: unknown): unknown => rewriteBody(body, (value, name) => mapping.redact(value, name))

    /** A prefix is clean only for as long as no new secret has been learnt. */
    function clean(body: JsonObject): string {
      const prefix = cleanPrefix(text, body)
      if (prefix) prefixes.set(mapping, { prefix, version: mapping.version })
      return text
    }

    const known = prefixes.get(mapping)
    const rest = known?.version === mapping.version ? afterPrefix(text, known.prefix) : undefined
    if (known && rest) {
      const added = parse(rest)
      if (check(added) === added && known.version === mapping.version) return clean(added)
    }

    const body = parse(text)
    let hidden: unknown = body
    mapping.thoroughly(() => {
      hidden = check(hidden)
    })
    if (hidden === body) return clean(body)
    debug(`${sessionID}: hid more on the wire; ${mapping.ledger.size} values are mapped`)
    return JSON.stringify(hidden)
  }
}

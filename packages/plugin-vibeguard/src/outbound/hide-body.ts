import type { RequestWatcher } from "@agent-perks/opencode"
import { isObject, type JsonObject } from "@agent-perks/system"
import type { Guard } from "../guard.ts"
import type { Mapping } from "../mapping/mapping.ts"
import { rewriteBody } from "./body.ts"
import { afterPrefix, type CleanPrefix, cleanPrefix } from "./clean-prefix.ts"

function parse(text: string): JsonObject {
  try {
    const body: unknown = JSON.parse(text)
    if (isObject(body)) return body
  } catch {
    // The parser's error is dropped, because its message quotes the text, which may contain a secret.
  }
  throw new Error("its body is not a JSON object, so it cannot be checked")
}

/** The last check. It covers what OpenCode 1.19.5 shows to no hook: titles, old summaries, MCP and subagent descriptions. */
export function hideBody({ sessions, debug }: Guard): RequestWatcher["check"] {
  const prefixes = new WeakMap<Mapping, { prefix: CleanPrefix; version: number }>()

  return async function hide(sessionID, text) {
    const { mapping } = await sessions.open(sessionID)
    const check = (body: unknown): unknown => rewriteBody(body, (value, name) => mapping.redact(value, name))

    /** The prefix is saved with `mapping.version`, because it is known to be clean only until a new secret is learnt. */
    function markClean(body: JsonObject): string {
      const prefix = cleanPrefix(text, body)
      if (prefix) prefixes.set(mapping, { prefix, version: mapping.version })
      return text
    }

    const known = prefixes.get(mapping)
    const rest = known?.version === mapping.version ? afterPrefix(text, known.prefix) : undefined
    if (known && rest) {
      const added = parse(rest)
      if (check(added) === added && known.version === mapping.version) return markClean(added)
    }

    const body = parse(text)
    let hidden: unknown = body
    mapping.redactTwice(() => {
      hidden = check(hidden)
    })
    if (hidden === body) return markClean(body)
    debug(`${sessionID}: hid more in the request body; ${mapping.secrets.size} values are mapped`)
    return JSON.stringify(hidden)
  }
}

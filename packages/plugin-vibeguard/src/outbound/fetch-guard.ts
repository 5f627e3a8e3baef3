import { refusalResponse, SESSION_HEADER } from "@agent-perks/opencode"
import { isObject, messageOf, sharedState, WHOLE_PROCESS } from "@agent-perks/system"

/** Hides the secrets in a request's body. A body without secrets is returned byte for byte. */
export type HideBody = (body: string, sessionID: string | undefined) => Promise<string>

export interface FetchGuard {
  /** Returns a header that routes the session's request to this guard. It is removed before the request is sent. */
  sessionHeader(sessionID: string): Record<string, string>
  release(): void
}

interface Registry {
  guards: Map<string, HideBody>
  /** The last session header handed out. It is used for a request whose headers an auth plugin has dropped. */
  latest?: string
}

const GUARD_HEADER = "x-perks-vibeguard"
const MODEL_PATH =
  /\/(?:chat\/completions|responses|messages|converse(?:-stream)?)$|:(?:stream)?(?:generateContent|rawPredict)$/i

const HEADER_IN_BODY = new RegExp(`"${GUARD_HEADER}"[:,] ?"[0-9a-f-]{36} `)

type Fetch = typeof globalThis.fetch
type Call = Parameters<Fetch>

async function readBody([input, init]: Call): Promise<string> {
  if (typeof init?.body === "string") return init.body
  return (init?.body ? new Response(init.body) : input instanceof Request ? input.clone() : new Response("")).text()
}

/** Recognises a model request that lacks `GUARD_HEADER`, by its path and the shape of its body. */
async function looksLikeModelRequest(call: Call, headers: Headers): Promise<boolean> {
  const [input, init] = call
  // A request with OpenCode's session header but not ours comes from a directory where VibeGuard is off.
  const rereadable = !init?.body || typeof init.body === "string" || ArrayBuffer.isView(init.body)
  if (headers.has(SESSION_HEADER) || !rereadable) return false
  if (!MODEL_PATH.test((input instanceof Request ? input.url : String(input)).split("?")[0] as string)) return false
  const text = await readBody(call)
  return (
    /^\s*\{/.test(text) &&
    /"(?:messages|input|contents)":\s*\[/.test(text) &&
    /"(?:model|contents|anthropic_version)":/.test(text)
  )
}

/** Cloudflare's AI Gateway takes a list of requests, each with its headers, which include ours, and its body as `query`. */
async function hideInEnvelope(registry: Registry, text: string): Promise<string> {
  const steps: unknown = /^\s*\[/.test(text) && (await new Response(text).json().catch(() => undefined))
  const unknown = "it is wrapped in a form that VibeGuard does not know, so it cannot be checked"
  if (!Array.isArray(steps)) throw new Error(unknown)
  for (const step of steps) {
    if (!isObject(step) || !isObject(step.headers) || !isObject(step.query)) throw new Error(unknown)
    const hide = hiderFor(registry, step.headers[GUARD_HEADER] as string | undefined)
    delete step.headers[GUARD_HEADER]
    step.query = JSON.parse(await hide(JSON.stringify(step.query)))
  }
  return JSON.stringify(steps)
}

function hiderFor(registry: Registry, header: string | null | undefined): (body: string) => Promise<string> {
  const [guardID = "", sessionID] = (header ?? registry.latest ?? [...registry.guards.keys()][0] ?? "").split(" ")
  const hide = registry.guards.get(guardID)
  if (!hide) throw new Error("its project was reloaded or closed while the request was being prepared")
  return (body) => hide(body, sessionID)
}

async function guarded(registry: Registry, send: Fetch, call: Call): Promise<Response> {
  const [input, init] = call
  const headers = new Headers(init?.headers ?? (input instanceof Request ? input.headers : undefined))
  const header = headers.get(GUARD_HEADER)
  const isWrapped = !header && typeof init?.body === "string" && HEADER_IN_BODY.test(init.body)
  if (!header && !isWrapped && (registry.guards.size === 0 || !(await looksLikeModelRequest(call, headers))))
    return send(...call)

  let body: string
  try {
    const given = await readBody(call)
    body = await (isWrapped ? hideInEnvelope(registry, given) : hiderFor(registry, header)(given))
    // An AWS signature covers the body and the headers, so neither can be changed.
    if (headers.get("authorization")?.startsWith("AWS4-")) {
      if (body === given) return send(input, { ...init, body })
      throw new Error(
        "it is signed, so it cannot be changed, and it holds a secret that no hook can reach, such as one in an MCP tool's description. Remove the secret, or use a Bedrock API key, which needs no signature",
      )
    }
  } catch (error) {
    return refusalResponse(`VibeGuard stopped this request: ${messageOf(error)}`)
  }
  headers.delete(GUARD_HEADER)
  headers.delete("content-length")
  return send(input, { ...init, headers, body })
}

// One process serves several directories, reloads each, and may load several copies of this package. The first copy wraps
// `fetch`, and the others only add to `guards`. The wrapper is never removed, because another plugin may have wrapped it.
function install(): Registry {
  const registry: Registry = { guards: new Map() }
  globalThis.fetch = new Proxy(globalThis.fetch, { apply: (send, _, call: Call) => guarded(registry, send, call) })
  return registry
}

/** Checks model requests in the global `fetch`, after any provider's or auth plugin's wrapper. Others pass untouched. */
export function guardFetch(hide: HideBody): FetchGuard {
  const registry = sharedState(WHOLE_PROCESS, "fetch guards", install)
  const id = crypto.randomUUID()
  registry.guards.set(id, hide)
  return {
    sessionHeader(sessionID) {
      registry.latest = `${id} ${sessionID}`
      return { [GUARD_HEADER]: registry.latest }
    },
    release() {
      registry.guards.delete(id)
      if (registry.latest?.startsWith(id)) registry.latest = undefined
    },
  }
}

import { messageOf } from "@agent-perks/system"

/** Hides the secrets in a request's body. One that holds none comes back byte for byte. */
export type HideBody = (body: string, sessionID: string | undefined) => Promise<string>

export interface WireGuard {
  /** Headers that lead a session's request to this guard. They are taken off before it leaves. */
  stamp(sessionID: string): Record<string, string>
  release(): void
}

interface Wire {
  guards: Map<string, HideBody>
  /** The last stamp given, for a request that an auth plugin has stripped of all its headers. */
  latest?: string
}

// One process serves several directories, reloads each, and may hold several copies of this package. The first wraps
// `fetch` for good, because another plugin may have wrapped it since; the others only join the list.
const KEY = Symbol.for("agent-perks.vibeguard.wire.1")
const STAMP = "x-perks-vibeguard"
const MODEL_PATH =
  /\/(?:chat\/completions|responses|messages|converse(?:-stream)?)$|:(?:stream)?(?:generateContent|rawPredict)$/i

type Fetch = typeof globalThis.fetch
type Call = Parameters<Fetch>

/** OpenCode shows the message of a 400 and does not retry it, as it would a thrown error. */
function refuse(reason: string): Response {
  const message = `VibeGuard stopped this request: ${reason}`
  return Response.json(
    {
      message,
      type: "error",
      error: { type: "invalid_request_error", code: 400, status: "INVALID_ARGUMENT", message },
    },
    { status: 400 },
  )
}

async function readBody([input, init]: Call): Promise<string> {
  if (typeof init?.body === "string") return init.body
  return (init?.body ? new Response(init.body) : input instanceof Request ? input.clone() : new Response("")).text()
}

/** Unstamped, only a body that names a model or has Google's form, sent to a model's path, is a model request. */
async function isStrayModelRequest(call: Call, headers: Headers): Promise<boolean> {
  const [input, init] = call
  // A session's request with no stamp is from a directory where VibeGuard is off. A stream cannot be read twice.
  const rereadable = !init?.body || typeof init.body === "string" || ArrayBuffer.isView(init.body)
  if (headers.has("x-opencode-session-id") || !rereadable) return false
  if (!MODEL_PATH.test((input instanceof Request ? input.url : String(input)).split("?")[0] as string)) return false
  const text = await readBody(call)
  return (
    /^\s*\{/.test(text) &&
    /"(?:messages|input|contents)":\s*\[/.test(text) &&
    /"(?:model|contents|anthropic_version)":/.test(text)
  )
}

async function guarded(wire: Wire, send: Fetch, call: Call): Promise<Response> {
  const [input, init] = call
  const headers = new Headers(init?.headers ?? (input instanceof Request ? input.headers : undefined))
  const stamp = headers.get(STAMP)
  if (!stamp && (wire.guards.size === 0 || !(await isStrayModelRequest(call, headers)))) return send(...call)

  const [guardID = "", sessionID] = (stamp ?? wire.latest ?? [...wire.guards.keys()][0] ?? "").split(" ")
  const hide = wire.guards.get(guardID)
  if (!hide) return refuse("its project was reloaded or closed while the request was being prepared")
  let body: string
  try {
    const given = await readBody(call)
    body = await hide(given, sessionID)
    // The signature covers the body and the headers.
    if (headers.get("authorization")?.startsWith("AWS4-")) {
      if (body === given) return send(input, { ...init, body })
      throw new Error(
        "it is signed, so it cannot be changed, and it holds a secret that no hook can reach, such as one in an MCP tool's description. Remove the secret, or use a Bedrock API key, which needs no signature",
      )
    }
  } catch (error) {
    return refuse(messageOf(error))
  }
  headers.delete(STAMP)
  headers.delete("content-length")
  return send(input, { ...init, headers, body })
}

function install(): Wire {
  const wire: Wire = { guards: new Map() }
  globalThis.fetch = new Proxy(globalThis.fetch, { apply: (send, _, call: Call) => guarded(wire, send, call) })
  return wire
}

/** Checks model requests as they leave, beneath any provider's or auth plugin's own `fetch`. Others pass untouched. */
export function guardWire(hide: HideBody): WireGuard {
  const shared = globalThis as { [KEY]?: Wire }
  shared[KEY] ??= install()
  const wire = shared[KEY]
  const id = crypto.randomUUID()
  wire.guards.set(id, hide)
  return {
    stamp(sessionID) {
      wire.latest = `${id} ${sessionID}`
      return { [STAMP]: wire.latest }
    },
    release() {
      wire.guards.delete(id)
      if (wire.latest?.startsWith(id)) wire.latest = undefined
    },
  }
}

// Plugins for OpenCode 1, VibeGuard among them, check model requests by wrapping the global `fetch`, which OpenCode 2 may have
// taken before they did. So each request is passed through the wrappers here, and caught again underneath them.

import { dig, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { SESSION_HEADER } from "../variables.ts"
import type { Bridge } from "./bridge.ts"
import type { Logins, ProviderOptions } from "./logins.ts"

const ID_HEADER = "x-perks-request"

/** The headers in which providers' SDKs send a key. */
const KEY_HEADERS = ["x-api-key", "x-goog-api-key", "api-key"]

interface Catcher {
  /** The function underneath all wrappers. */
  bottom: typeof fetch
  expected: Map<string, (request: Request) => Promise<Response>>
  /** The requests that have been through the wrappers, since each of our plugins has an adapter of its own. */
  checked: WeakSet<Request>
  /** The function above all wrappers, once there are any. */
  top?: typeof fetch
  /** The address and session of each checked request that OpenCode is about to send. */
  outgoing: Set<string>
}

/** A request as the wrappers have left it. `finish` gives them its response, and resolves to the one that they return. */
interface Caught {
  request: Request
  finish(response: Response): Promise<Response>
  /** Tells them that no response will come. */
  abandon(): void
}

function install(): Catcher {
  const expected: Catcher["expected"] = new Map()
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply(send, _, call: Parameters<typeof fetch>) {
      const [input, init] = call
      const id = expected.size > 0 && new Headers(init?.headers ?? (input as Request).headers).get(ID_HEADER)
      const caught = id && expected.get(id)
      return caught ? caught(new Request(input as Request, init)) : send(...call)
    },
  })
  return { bottom: globalThis.fetch, expected, checked: new WeakSet(), outgoing: new Set() }
}

const outgoingKey = (url: string, headers: Headers): string => `${url} ${headers.get(SESSION_HEADER)}`

/** OpenCode 2.2.5 may also send with the wrapped `fetch`. A wrapper would then change a request twice, or wait for itself. */
function skipWrappersFor(catcher: Catcher, { url, headers }: Request): void {
  if (globalThis.fetch === catcher.bottom || !headers.has(SESSION_HEADER)) return
  catcher.outgoing.add(outgoingKey(url, headers))
  if (globalThis.fetch === catcher.top) return
  catcher.top = new Proxy(globalThis.fetch, {
    apply(send, _, call: Parameters<typeof fetch>) {
      const [input, init] = call
      const given = input instanceof URL && new Headers(init?.headers)
      const isChecked = given && !given.has(ID_HEADER) && catcher.outgoing.delete(outgoingKey(String(input), given))
      return (isChecked ? catcher.bottom : send)(...call)
    },
  })
  globalThis.fetch = catcher.top
}

async function throughWrappers({ expected }: Catcher, request: Request, options: ProviderOptions): Promise<Caught> {
  const id = crypto.randomUUID()
  const headers = new Headers(request.headers)
  headers.set(ID_HEADER, id)
  const keyHeader = KEY_HEADERS.find((name) => headers.has(name))
  if (options.apiKey) headers.set(keyHeader ?? "authorization", keyHeader ? options.apiKey : `Bearer ${options.apiKey}`)
  const [caught, answered] = [Promise.withResolvers<Request>(), Promise.withResolvers<Response>()]
  expected.set(id, (changed) => {
    caught.resolve(changed)
    return answered.promise
  })
  const abandoned = new AbortController()
  try {
    // The signal keeps a wrapper from sending an abandoned request again by itself.
    const init = { method: request.method, headers, signal: abandoned.signal, body: await request.text() }
    const returned = (options.fetch ?? fetch)(request.url, init)
    const result = await Promise.race([caught.promise, returned])
    if (result instanceof Response) {
      const said = dig(await result.json().catch(() => undefined), ["error", "message"])
      throw new Error(String(said ?? `A plugin answered this request by itself, with status ${result.status}.`))
    }
    result.headers.delete(ID_HEADER)
    result.headers.delete("content-length")
    return {
      request: result,
      finish(response) {
        answered.resolve(response)
        return returned
      },
      abandon() {
        abandoned.abort()
        answered.reject(abandoned.signal.reason)
      },
    }
  } finally {
    // A wrapper that tries again, after renewing a token for example, sends that request itself.
    expected.delete(id)
  }
}

/** Call this before any plugin starts, so that their wrappers come on top of ours. */
export async function bridgeFetch(bridge: Bridge, logins: Logins): Promise<void> {
  const catcher = sharedState(WHOLE_PROCESS, "fetch catcher", install)
  const inFlight = new Map<string, Caught>()
  await bridge.ctx.session.hook("http.request", async (event) => {
    // OpenCode reports no request that fails or is interrupted. But only `generate` can have two under way in a session.
    if (event.kind !== "generate") inFlight.get(event.sessionID + event.kind)?.abandon()
    inFlight.delete(event.sessionID + event.kind)
    const options = await logins.optionsFor(event.model.providerID)
    if (!options && (globalThis.fetch === catcher.bottom || catcher.checked.has(event.request))) return
    const caught = await throughWrappers(catcher, event.request, options ?? {})
    event.request = caught.request
    catcher.checked.add(caught.request)
    skipWrappersFor(catcher, caught.request)
    inFlight.set(event.sessionID + event.kind, caught)
  })
  await bridge.ctx.session.hook("http.response", async (event) => {
    const caught = inFlight.get(event.sessionID + event.kind)
    inFlight.delete(event.sessionID + event.kind)
    if (!caught) return
    catcher.outgoing.delete(outgoingKey(caught.request.url, caught.request.headers))
    event.response = await caught.finish(event.response)
  })
  await bridge.ctx.provider.transform((editor) => {
    // Neither those wrappers nor `experimental.text.complete` would see what travels over a WebSocket.
    const isWatched = globalThis.fetch !== catcher.bottom || bridge.has("experimental.text.complete")
    for (const { provider } of editor.list()) {
      if (!isWatched && !bridge.plugins.some(({ auth }) => auth?.provider === provider.id)) continue
      editor.update(provider.id, (own) => {
        own.settings = { ...own.settings, transport: "http" }
      })
    }
  })
}

// Plugins for OpenCode 1, VibeGuard among them, check model requests by wrapping the global `fetch`, which OpenCode 2 does not
// use for those. So each request is passed through the wrappers here, and caught again underneath them.

import { dig, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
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
}

/** A request as the wrappers have left it. `finish` gives them its response, and resolves to the one that they return. */
interface Caught {
  request: Request
  finish(response: Response): Promise<Response>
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
  return { bottom: globalThis.fetch, expected, checked: new WeakSet() }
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
  try {
    const init = { method: request.method, headers, body: await request.text() }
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
    }
  } finally {
    // A wrapper that tries again, after renewing a token for example, sends that request itself.
    expected.delete(id)
  }
}

/** Call this before any plugin starts, so that their wrappers come on top of ours. */
export async function bridgeFetch(bridge: Bridge, logins: Logins): Promise<void> {
  const catcher = sharedState(WHOLE_PROCESS, "fetch catcher", install)
  const inFlight = new Map<string, Caught["finish"]>()
  await bridge.ctx.session.hook("http.request", async (event) => {
    inFlight.delete(event.sessionID + event.kind)
    const options = await logins.optionsFor(event.model.providerID)
    if (!options && (globalThis.fetch === catcher.bottom || catcher.checked.has(event.request))) return
    const { request, finish } = await throughWrappers(catcher, event.request, options ?? {})
    event.request = request
    catcher.checked.add(request)
    inFlight.set(event.sessionID + event.kind, finish)
  })
  await bridge.ctx.session.hook("http.response", async (event) => {
    const finish = inFlight.get(event.sessionID + event.kind)
    inFlight.delete(event.sessionID + event.kind)
    if (finish) event.response = await finish(event.response)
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

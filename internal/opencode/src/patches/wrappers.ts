// Logins and other plugins for OpenCode 1 change model requests by wrapping `fetch`, which OpenCode 2 may have taken before they
// did. So where there are any, a pretend call takes each request through the wrappers, and is caught underneath them.

import { dig, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import type { ProviderOptions } from "../v2/logins.ts"
import { SESSION_HEADER } from "../variables.ts"
import { headersOf, type Layer, patchEffectFetch, patchFetch } from "./fetch.ts"
import type { FiberPrototype } from "./fibers.ts"
import { ROUTE_HEADER } from "./model-requests.ts"

const ID_HEADER = "x-perks-pretend"

/** The headers in which providers' SDKs send a key. */
const KEY_HEADERS = ["x-api-key", "x-goog-api-key", "api-key"]

const expected = sharedState(
  WHOLE_PROCESS,
  "pretend calls",
  () => new Map<string, (request: Request) => Promise<Response>>(),
)

/** A request as the wrappers have left it. `finish` gives them its response, and resolves to the one that they return. */
export interface Caught {
  request: Request
  finish(response: Response): Promise<Response>
  /** Tells them that no response will come. */
  abandon(): void
}

const wrappers: Layer = (send, input, init) => {
  const caught = expected.size > 0 && expected.get(headersOf(input, init).get(ID_HEADER) ?? "")
  return caught ? caught(new Request(input as Request, init)) : send(input, init)
}

/** Returns the `fetch` underneath all wrappers. Call this before any plugin starts, so that theirs come on top of ours. */
export const catchFetch = (): typeof fetch => patchFetch({ wrappers })

/** OpenCode 2.2.5 may also send with the wrapped `fetch`. A wrapper would then change a request twice, or wait for itself. */
export function sendUnderneath(fibers: FiberPrototype, bottom: typeof fetch): void {
  patchEffectFetch(fibers, {
    wrappers: (send, ...call) => (headersOf(...call).has(SESSION_HEADER) ? bottom : send)(...call),
  })
}

/** With its `route`, a request that a wrapper sends again by itself is checked too. */
export async function throughWrappers(request: Request, route: string, options: ProviderOptions = {}): Promise<Caught> {
  const id = crypto.randomUUID()
  const headers = new Headers(request.headers)
  headers.set(ID_HEADER, id)
  headers.set(ROUTE_HEADER, route)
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
    for (const name of [ID_HEADER, ROUTE_HEADER, "content-length"]) result.headers.delete(name)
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

// Plugins for OpenCode 1, VibeGuard among them, check model requests by wrapping the global `fetch`, which OpenCode 2 does not
// use for those. So each request is passed through the wrappers here, and caught again underneath them.

import { dig, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import type { Bridge } from "./bridge.ts"

const ID_HEADER = "x-perks-request"

interface Catcher {
  /** The function underneath all wrappers. */
  bottom: typeof fetch
  expected: Map<string, (request: Request) => void>
  /** The requests that have been through the wrappers, since each of our plugins has an adapter of its own. */
  checked: WeakSet<Request>
}

function install(): Catcher {
  const expected: Catcher["expected"] = new Map()
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply(send, _, call: Parameters<typeof fetch>) {
      const [input, init] = call
      const id = expected.size > 0 && new Headers(init?.headers ?? (input as Request).headers).get(ID_HEADER)
      const caught = id && expected.get(id)
      if (!caught) return send(...call)
      caught(new Request(input as Request, init))
      // OpenCode sends the request itself, so the wrappers never get a response.
      return new Promise(() => {})
    },
  })
  return { bottom: globalThis.fetch, expected, checked: new WeakSet() }
}

async function throughWrappers({ expected }: Catcher, request: Request): Promise<Request> {
  const id = crypto.randomUUID()
  const headers = new Headers(request.headers)
  headers.set(ID_HEADER, id)
  const caught = new Promise<Request>((resolve) => expected.set(id, resolve))
  try {
    const init = { method: request.method, headers, body: await request.text() }
    const result = await Promise.race([caught, fetch(request.url, init)])
    if (result instanceof Response) {
      const said = dig(await result.json().catch(() => undefined), ["error", "message"])
      throw new Error(String(said ?? `A plugin answered this request by itself, with status ${result.status}.`))
    }
    result.headers.delete(ID_HEADER)
    result.headers.delete("content-length")
    return result
  } finally {
    expected.delete(id)
  }
}

/** Call this before any plugin starts, so that their wrappers come on top of ours. */
export async function bridgeFetch(bridge: Bridge): Promise<void> {
  const catcher = sharedState(WHOLE_PROCESS, "fetch catcher", install)
  await bridge.ctx.session.hook("http.request", async (event) => {
    if (globalThis.fetch === catcher.bottom || catcher.checked.has(event.request)) return
    event.request = await throughWrappers(catcher, event.request)
    catcher.checked.add(event.request)
  })
  await bridge.ctx.provider.transform((editor) => {
    // Neither those wrappers nor `experimental.text.complete` would see what travels over a WebSocket.
    if (globalThis.fetch === catcher.bottom && !bridge.has("experimental.text.complete")) return
    for (const { provider } of editor.list())
      editor.update(provider.id, (own) => {
        own.settings = { ...own.settings, transport: "http" }
      })
  })
}

import type { JsonObject } from "@agent-perks/system"
import { isHeaderSafe, parseObject } from "./http.ts"

export const USER_AGENT = "agent-perks"

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>

/** A model request that has not been sent yet. */
export interface ModelRequest {
  url: URL
  headers: Headers
  /** The body, if it is a JSON object. */
  json: JsonObject | undefined
  /** Sends the request, with `headers` in place of the SDK's own credentials. It may be called more than once. */
  send(headers: Record<string, string | undefined>, changes?: { url?: string; json?: JsonObject }): Promise<Response>
}

async function optionsOf(request: Request): Promise<RequestInit> {
  const { method, headers, signal } = request
  return { method, headers, signal, body: request.body ? new Uint8Array(await request.arrayBuffer()) : undefined }
}

/**
 * Creates a provider's `fetch`. It calls the global `fetch`, so that a redactor that wraps that still sees requests.
 */
export function providerFetch(handle: (request: ModelRequest) => Promise<Response>): Fetch {
  return async function authenticatedFetch(input, given) {
    const init = { ...(input instanceof Request ? await optionsOf(input) : {}), ...given }
    const url = new URL(input instanceof Request ? input.url : input)
    const headers = new Headers(init.headers)
    headers.delete("authorization")
    headers.delete("x-api-key")
    return handle({
      url,
      headers,
      json: parseObject(init.body instanceof Uint8Array ? new TextDecoder().decode(init.body) : init.body),
      send(added, changes = {}) {
        for (const [name, value] of Object.entries(added)) {
          if (value === undefined) continue
          if (!isHeaderSafe(value)) throw new Error(`The stored login cannot be sent as ${name}. Log in again`)
          headers.set(name, value)
        }
        if (changes.json) headers.delete("content-length")
        const body = changes.json ? JSON.stringify(changes.json) : init.body
        // Redirects are not followed, because `fetch` would forward every header except Authorization to the new
        // server.
        return fetch(changes.url ?? url.href, {
          ...init,
          body,
          headers: Object.fromEntries(headers),
          redirect: "manual",
        })
      },
    })
  }
}

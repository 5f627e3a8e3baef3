import type { JsonObject } from "@agent-perks/system"
import { isHeaderSafe, parseObject } from "./http.ts"

export const USER_AGENT = "agent-perks"

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>

/** A model request on its way out. */
export interface Outgoing {
  url: URL
  headers: Headers
  /** The body, if it is a JSON object. */
  json: JsonObject | undefined
  /** Sends it, with the SDK's own credentials replaced by `headers`. It may be called again. */
  send(headers: Record<string, string | undefined>, changes?: { url?: string; json?: JsonObject }): Promise<Response>
}

async function optionsOf(request: Request): Promise<RequestInit> {
  const { method, headers, signal } = request
  return { method, headers, signal, body: request.body ? new Uint8Array(await request.arrayBuffer()) : undefined }
}

/** Makes a provider's `fetch`. It ends in the global one, where a redactor may be waiting. */
export function providerFetch(handle: (request: Outgoing) => Promise<Response>): Fetch {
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
        // A redirect to another host would carry every header but Authorization along.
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

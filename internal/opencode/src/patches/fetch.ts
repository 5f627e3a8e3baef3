// Our one patch of `fetch`. It is never removed, because another plugin may have wrapped it.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { FETCH_REFERENCE, type FiberPrototype } from "./fibers.ts"

export type Send = (input: string | URL | Request, init?: RequestInit) => Promise<Response>
export type Layer = (send: Send, ...call: Parameters<Send>) => Promise<Response>

/** The order in which a request passes the layers, whichever was added first. */
const ORDER = ["plugin servers", "wrappers", "hookless engine", "model requests", "redirects"] as const
type Layers = Partial<Record<(typeof ORDER)[number], Layer>>

export const headersOf = (...[input, init]: Parameters<Send>): Headers =>
  new Headers(init?.headers ?? (input instanceof Request ? input.headers : undefined))

const through = (layers: Layers, bottom: Send): Send =>
  ORDER.reduceRight<Send>((send, name) => layers[name]?.bind(undefined, send) ?? send, bottom)

/** Adds layers to the global `fetch`, and returns the patched function. */
export function patchFetch(added: Layers): typeof fetch {
  const { layers, patched } = sharedState(WHOLE_PROCESS, "fetch", () => {
    const layers: Layers = {}
    globalThis.fetch = new Proxy(fetch, { apply: (send, _, call: Parameters<Send>) => through(layers, send)(...call) })
    return { layers, patched: fetch }
  })
  Object.assign(layers, added)
  return patched
}

/** Adds layers to the `fetch` of Effect's HTTP client, which keeps the one that it first saw, perhaps from before any plugin started. */
export function patchEffectFetch(fibers: FiberPrototype, added: Layers): void {
  const layers = sharedState(WHOLE_PROCESS, "effect's fetch", () => {
    const [layers, { getRef }] = [{}, fibers]
    fibers.getRef = function getPatchedRef(reference) {
      const found = getRef.call(this, reference)
      return reference.key === FETCH_REFERENCE ? through(layers, found as Send) : found
    }
    return layers
  })
  Object.assign(layers, added)
}

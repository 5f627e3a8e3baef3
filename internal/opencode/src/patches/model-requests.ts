// Behind `onModelRequest`. OpenCode 1 has no hook for a request's body or its reply, so both are seen in `fetch`, underneath any
// provider's or login's wrapper. On OpenCode 2 this layer only meets the requests that a plugin sends by itself.

import type { Hooks } from "@agent-perks/core"
import { isObject, messageOf, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { kindOf } from "../agents.ts"
import { refusalResponse } from "../refuse.ts"
import type { RequestWatcher } from "../types.ts"
import { SESSION_HEADER } from "../variables.ts"
import { headersOf, type Layer, patchFetch, type Send } from "./fetch.ts"

/** Holds a request's session, its kind and the ids of its watchers, with spaces between. It is removed unless it is signed. */
export const ROUTE_HEADER = "x-perks-request"

const ROUTE_IN_BODY = new RegExp(`"${ROUTE_HEADER}"[:,] ?"([^"]+)"`)
const MODEL_PATH =
  /\/(?:chat\/completions|responses|messages|converse(?:-stream)?)$|:(?:stream)?(?:generateContent|rawPredict)$/i

/** One process serves several directories. `latest` is the last route with a check, for a request whose headers a login has dropped. */
const state = sharedState(WHOLE_PROCESS, "request watchers", () => ({
  all: new Map<string, RequestWatcher>(),
  latest: "",
}))

const idsIn = (route: string): string[] => route.split(" ").slice(2)

/** The ids of the watchers that check. One that has gone is among them, since it may have. */
const checkersIn = (route: string): string[] =>
  idsIn(route).filter((id) => state.all.get(id)?.check ?? !state.all.has(id))

export function noteRoute(route: string): string {
  if (checkersIn(route).length > 0) state.latest = route
  return route
}

async function readBody(...[input, init]: Parameters<Send>): Promise<string> {
  if (typeof init?.body === "string") return init.body
  return (init?.body ? new Response(init.body) : input instanceof Request ? input.clone() : new Response("")).text()
}

/** The route for a request that has none, if its path and the shape of its body are those of a model request. */
async function guessRoute(headers: Headers, ...[input, init]: Parameters<Send>): Promise<string | undefined> {
  const [checker] = [...state.all].find(([, { check }]) => check) ?? []
  const rereadable = !init?.body || typeof init.body === "string" || ArrayBuffer.isView(init.body)
  // A request with OpenCode's session header has been checked, or comes from a directory where nobody watches.
  if (!checker || headers.has(SESSION_HEADER) || !rereadable) return undefined
  if (!MODEL_PATH.test((input instanceof Request ? input.url : String(input)).split("?")[0] as string)) return undefined
  const text = await readBody(input, init)
  const shape = [/^\s*\{/, /"(?:messages|input|contents)":\s*\[/, /"(?:model|contents|anthropic_version)":/]
  return shape.every((pattern) => pattern.test(text)) ? state.latest || `  ${checker}` : undefined
}

/** Cloudflare's AI Gateway takes a list of requests, each with its headers and with its body as `query`. */
async function checkEnvelope(text: string, check: (body: string) => Promise<string>): Promise<string> {
  const steps: unknown = await new Response(text).json().catch(() => undefined)
  if (!Array.isArray(steps) || !steps.every((step) => isObject(step?.headers) && isObject(step.query)))
    throw new Error("it is wrapped in a form that Perks does not know, so it cannot be checked")
  for (const step of steps) {
    delete step.headers[ROUTE_HEADER]
    step.query = JSON.parse(await check(JSON.stringify(step.query)))
  }
  return JSON.stringify(steps)
}

/** An AWS signature covers the body and the headers, so neither can be changed. */
const isSigned = (headers: Headers): boolean => headers.get("authorization")?.startsWith("AWS4-") === true

/** Passes a body through the checks on its route, and returns the one to send. It rejects with the words for the user. */
export async function checkBody(route: string, given: string, headers: Headers, isWrapped = false): Promise<string> {
  let body = given
  for (const id of checkersIn(route)) {
    try {
      const watcher = state.all.get(id)
      if (!watcher?.check) throw new Error("its project was reloaded or closed while the request was being prepared")
      const check = watcher.check.bind(watcher, route.split(" ")[0] || undefined)
      body = await (isWrapped || /^\s*\[/.test(body) ? checkEnvelope(body, check) : check(body))
      if (body !== given && isSigned(headers))
        throw new Error(
          "it is signed, so it cannot be changed, and it holds a secret that no hook can reach, such as one in an MCP tool's description. Remove the secret, or use a Bedrock API key, which needs no signature",
        )
    } catch (error) {
      throw new Error(`${id.split("/")[0]} stopped this request: ${messageOf(error)}`)
    }
  }
  return body
}

const modelRequests: Layer = async (send, input, init) => {
  const headers = headersOf(input, init)
  const wrapped = !headers.has(ROUTE_HEADER) && typeof init?.body === "string" && ROUTE_IN_BODY.exec(init.body)?.[1]
  const known = wrapped || headers.get(ROUTE_HEADER)
  const route = known || (await guessRoute(headers, input, init))
  if (!route) return send(input, init)
  const body = await checkBody(route, await readBody(input, init), headers, Boolean(wrapped)).catch(
    (error: Error) => error,
  )
  if (body instanceof Error) return refusalResponse(body.message)
  if (!isSigned(headers)) for (const name of [ROUTE_HEADER, "content-length"]) headers.delete(name)
  const [sessionID = "", kind = ""] = route.split(" ")
  const watchers = known ? idsIn(route).map((id) => state.all.get(id)) : []
  return watchers.reduce(
    (answer, watcher) => watcher?.follow?.({ sessionID, kind }, answer) ?? answer,
    send(input, { ...init, headers, body }),
  )
}

/** Makes a watcher known in `fetch`. The requests that it sees are those that have its `id` in their route. */
export function addWatcher(watcher: RequestWatcher): { id: string; remove(): void } {
  const id = `${watcher.name}/${crypto.randomUUID()}`
  patchFetch({ "model requests": modelRequests })
  state.all.set(id, watcher)
  function remove(): void {
    state.all.delete(id)
    if (state.latest.includes(id)) state.latest = ""
  }
  return { id, remove }
}

/** `onModelRequest` for OpenCode 1, and for a program that embeds Perks. */
export function watchInFetch(watcher: RequestWatcher): Hooks {
  const { id, remove } = addWatcher(watcher)
  return {
    async "chat.headers"(request, { headers }) {
      headers[ROUTE_HEADER] = noteRoute(`${headers[ROUTE_HEADER] ?? `${request.sessionID} ${kindOf(request)}`} ${id}`)
    },
    dispose: async () => remove(),
  }
}

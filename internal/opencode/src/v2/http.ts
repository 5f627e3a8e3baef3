// A request on its way out of OpenCode 2: through other plugins' wrappers, and last through the checks of `onModelRequest`.

import type { Hooks } from "@agent-perks/core"
import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { findFibers } from "../patches/fibers.ts"
import { addWatcher, checkBody, noteRoute } from "../patches/model-requests.ts"
import { type Caught, catchFetch, sendUnderneath, throughWrappers } from "../patches/wrappers.ts"
import type { RequestWatcher } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import type { Logins } from "./logins.ts"

/** Each of our plugins has an adapter of its own, and only one whose login changes the request has to do this again. */
const done = sharedState(WHOLE_PROCESS, "checked requests", () => new WeakSet<Request>())

export function watchInHooks({ shared, watchers }: Bridge, watcher: RequestWatcher): Hooks {
  // Replies are followed in the hook alone, so that none is followed twice.
  const { id, remove } = addWatcher({ ...watcher, follow: undefined })
  if (watcher.check) shared.watchers.add(id)
  watchers.add(watcher)
  return {
    async dispose() {
      remove()
      shared.watchers.delete(id)
      watchers.delete(watcher)
    },
  }
}

/** Call this before any plugin starts. */
export async function bridgeHttp(bridge: Bridge, logins: Logins): Promise<void> {
  const { ctx, shared, watchers } = bridge
  const bottom = catchFetch()
  const inFlight = new Map<string, Caught>()
  await ctx.session.hook("http.request", async (event) => {
    const { sessionID, kind } = event
    const fibers = fetch !== bottom && findFibers()
    if (fibers) sendUnderneath(fibers, bottom)
    // OpenCode reports no request that fails or is interrupted. But only `generate` can have two under way in a session.
    if (kind !== "generate") inFlight.get(sessionID + kind)?.abandon()
    inFlight.delete(sessionID + kind)
    const options = await logins.optionsFor(event.model.providerID)
    if (!options && done.has(event.request)) return
    const route = noteRoute([sessionID, kind, ...shared.watchers].join(" "))
    if (options || fetch !== bottom) {
      const caught = await throughWrappers(event.request, route, options)
      inFlight.set(sessionID + kind, caught)
      event.request = caught.request
    }
    if (shared.watchers.size > 0) {
      const { url, method, headers } = event.request
      const body = await checkBody(route, await event.request.text(), headers)
      event.request = new Request(url, { method, headers, body })
      event.request.headers.delete("content-length")
    }
    done.add(event.request)
  })
  await ctx.session.hook("http.response", async (event) => {
    const key = event.sessionID + event.kind
    let answer = inFlight.get(key)?.finish(event.response) ?? Promise.resolve(event.response)
    inFlight.delete(key)
    for (const watcher of watchers) answer = watcher.follow?.(event, answer) ?? answer
    event.response = await answer
  })
  await ctx.provider.transform((editor) => {
    // Neither watchers, wrappers nor `experimental.text.complete` would see what travels over a WebSocket.
    const isWatched = watchers.size > 0 || fetch !== bottom || bridge.has("experimental.text.complete")
    for (const { provider } of editor.list()) {
      if (!isWatched && !bridge.plugins.some(({ auth }) => auth?.provider === provider.id)) continue
      editor.update(provider.id, (own) => {
        own.settings = { ...own.settings, transport: "http" }
      })
    }
  })
}

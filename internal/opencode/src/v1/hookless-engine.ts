// OpenCode 1.19.5 holds a preview of OpenCode 2's engine, behind `POST /api/session/:id/prompt`. It calls no plugin's hook, so
// no guard sees its requests or its tool calls. It sends its requests with Effect's HTTP client, which keeps the `fetch` that
// it first saw, perhaps from before any plugin started. So they are caught where a fiber looks that `fetch` up.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { FETCH_REFERENCE, type FiberPrototype, findFibers } from "../fibers.ts"
import { refusalResponse } from "../refuse.ts"
import type { Api } from "../types.ts"
import { SESSION_HEADER } from "../variables.ts"

const REASON =
  "Perks stopped this request. A guard is on, and OpenCode 1 calls no plugin for a prompt sent to /api/session. Send it to /session/:id/message, or use OpenCode 2."

/** Says whether a session is in a directory where a guard is on. */
type IsGuarded = (sessionID: string) => Promise<boolean>

function install(fibers: FiberPrototype): Set<IsGuarded> {
  const guards = new Set<IsGuarded>()
  async function checkedFetch(...call: Parameters<typeof fetch>): Promise<Response> {
    const headers = new Headers(call[1]?.headers)
    // The engine that calls hooks gives each request a user agent, and the other one does not.
    const sessionID = headers.has("user-agent") ? null : headers.get(SESSION_HEADER)
    if (sessionID) for (const isGuarded of guards) if (await isGuarded(sessionID)) return refusalResponse(REASON)
    return fetch(...call)
  }
  const { getRef } = fibers
  fibers.getRef = function getCheckedRef(this: { context: { mapUnsafe: Map<string, unknown> } }, reference) {
    const isDefaultFetch = reference.key === FETCH_REFERENCE && !this.context.mapUnsafe.has(FETCH_REFERENCE)
    return isDefaultFetch ? checkedFetch : getRef.call(this, reference)
  }
  return guards
}

/** Call this while OpenCode is calling us, before the first `await`. Nothing is patched until the result is called. */
export function hooklessEngine(api: Api, directory: string): (() => () => void) | undefined {
  const fibers = findFibers()
  if (!fibers) return undefined
  return function refuse() {
    const guards = sharedState(WHOLE_PROCESS, "hookless engine", () => install(fibers))
    const isGuarded: IsGuarded = (sessionID) =>
      api.session(sessionID).then(
        (session) => (session as { directory?: string }).directory === directory,
        () => true,
      )
    guards.add(isGuarded)
    return () => void guards.delete(isGuarded)
  }
}

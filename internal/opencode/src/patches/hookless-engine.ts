// OpenCode 1.19.5 holds a preview of OpenCode 2's engine, behind `POST /api/session/:id/prompt`. It calls no plugin's hook, so
// no guard sees its requests or its tool calls.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { refusalResponse } from "../refuse.ts"
import type { Api } from "../types.ts"
import { SESSION_HEADER } from "../variables.ts"
import { headersOf, type Layer, patchEffectFetch } from "./fetch.ts"
import { findFibers } from "./fibers.ts"

const REASON =
  "Perks stopped this request. A guard is on, and OpenCode 1 calls no plugin for a prompt sent to /api/session. Send it to /session/:id/message, or use OpenCode 2."

/** Says whether a session is in a directory where a guard is on. */
type IsGuarded = (sessionID: string) => Promise<boolean>

const guards = sharedState(WHOLE_PROCESS, "hookless engine", () => new Set<IsGuarded>())

const refuseHookless: Layer = async (send, input, init) => {
  const headers = headersOf(input, init)
  // The engine that calls hooks gives each request a user agent, and the other one does not.
  const sessionID = headers.has("user-agent") ? null : headers.get(SESSION_HEADER)
  if (sessionID) for (const isGuarded of guards) if (await isGuarded(sessionID)) return refusalResponse(REASON)
  return send(input, init)
}

/** Call this while OpenCode is calling us, before the first `await`. Nothing is patched until the result is called. */
export function hooklessEngine(api: Api, directory: string): (() => () => void) | undefined {
  const fibers = findFibers()
  if (!fibers) return undefined
  return function refuse() {
    patchEffectFetch(fibers, { "hookless engine": refuseHookless })
    const isGuarded: IsGuarded = (sessionID) =>
      api.session(sessionID).then(
        (session) => (session as { directory?: string }).directory === directory,
        () => true,
      )
    guards.add(isGuarded)
    return () => void guards.delete(isGuarded)
  }
}

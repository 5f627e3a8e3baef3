import { join } from "node:path"
import { folders, messageOf, withLock } from "@agent-perks/system"
import type { AuthContext } from "../context.ts"
import { grant } from "../oauth.ts"
import type { Login } from "../store.ts"
import { codexApp, type Tokens, tokensOf } from "./tokens.ts"

const EARLY_MS = 5 * 60_000
const LOCK_WAIT_MS = 60_000

/** New tokens that the store would not take, under the spent refresh token that it still holds. */
const unsaved = new Map<string, Tokens>()

/**
 * Tokens that are good to send, and differ from a `rejected` access token. A refresh token works once, so only the holder
 * of the lock spends it, after reading the store again: another process may have refreshed while this one waited.
 */
export async function freshTokens(
  stored: () => Promise<Login | undefined>,
  context: AuthContext,
  rejected?: string,
): Promise<Tokens> {
  const lasts = (tokens: Tokens, ms: number): boolean => tokens.access !== rejected && tokens.expires - Date.now() > ms

  async function read(): Promise<{ tokens: Tokens; onDisk: string }> {
    const login = await stored()
    if (login?.type !== "oauth") throw new Error("The Codex login was removed. Log in again")
    return { tokens: unsaved.get(login.refresh) ?? login, onDisk: login.refresh }
  }

  async function renew(earlier: Tokens): Promise<Tokens> {
    const app = codexApp((await context.settings()).codex)
    // No abort signal: once the request has left, its answer is the only copy of the next refresh token.
    const answer = await grant(app, "refresh_token", { refresh_token: earlier.refresh })
    if ([400, 401].includes(answer.status)) throw new Error("it has expired or was revoked. Log in again")
    return tokensOf(answer, earlier)
  }

  async function refresh(): Promise<Tokens> {
    const { tokens, onDisk } = await read()
    const next = lasts(tokens, EARLY_MS) ? tokens : await renew(tokens)
    if (next === tokens && !unsaved.has(onDisk)) return tokens
    unsaved.set(onDisk, next)
    // A logout or a new login takes no lock, and must not be undone by a refresh that was under way.
    const now = await stored()
    if (now?.type !== "oauth" || now.refresh !== onDisk) {
      unsaved.delete(onDisk)
      return next
    }
    await context.save("openai", { ...next, type: "oauth" }).then(
      () => unsaved.delete(onDisk),
      () =>
        context.warn("The refreshed Codex login could not be saved. It is kept in memory, and saving is tried again"),
    )
    return next
  }

  const { tokens, onDisk } = await read()
  if (lasts(tokens, EARLY_MS) && !unsaved.has(onDisk)) return tokens
  try {
    return await withLock(join(folders(context.env).state, "codex-refresh.lock"), refresh, LOCK_WAIT_MS)
  } catch (error) {
    const message = `The Codex login could not be refreshed: ${messageOf(error)}`
    if (!lasts(tokens, 0)) throw new Error(message)
    context.warn(message)
    return tokens
  }
}

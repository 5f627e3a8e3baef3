import { join } from "node:path"
import { folders, messageOf, withLock } from "@agent-perks/system"
import type { AuthContext } from "../context.ts"
import { requestToken } from "../oauth.ts"
import type { Login } from "../store.ts"
import { codexApp, type Tokens, tokensOf } from "./tokens.ts"

const EARLY_MS = 5 * 60_000
const LOCK_WAIT_MS = 60_000

/** Refreshed tokens that could not be saved, keyed by the used refresh token that is still in the store. */
const unsaved = new Map<string, Tokens>()

/**
 * Returns valid tokens whose access token is not `rejected`. A refresh token works only once, so it is used under a
 * lock, after reading the store again: another process may have refreshed while this one waited.
 */
export async function freshTokens(
  stored: () => Promise<Login | undefined>,
  context: AuthContext,
  rejected?: string,
): Promise<Tokens> {
  const isValidFor = (tokens: Tokens, ms: number): boolean =>
    tokens.access !== rejected && tokens.expires - Date.now() > ms

  async function read(): Promise<{ tokens: Tokens; onDisk: string }> {
    const login = await stored()
    if (login?.type !== "oauth") throw new Error("The Codex login was removed. Log in again")
    return { tokens: unsaved.get(login.refresh) ?? login, onDisk: login.refresh }
  }

  async function renew(earlier: Tokens): Promise<Tokens> {
    const app = codexApp((await context.settings()).codex)
    // This request is never aborted, because its response holds the only copy of the next refresh token.
    const response = await requestToken(app, "refresh_token", { refresh_token: earlier.refresh })
    if ([400, 401].includes(response.status)) throw new Error("it has expired or was revoked. Log in again")
    return tokensOf(response, earlier)
  }

  async function refresh(): Promise<Tokens> {
    const { tokens, onDisk } = await read()
    const next = isValidFor(tokens, EARLY_MS) ? tokens : await renew(tokens)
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
  if (isValidFor(tokens, EARLY_MS) && !unsaved.has(onDisk)) return tokens
  try {
    return await withLock(join(folders(context.env).state, "codex-refresh.lock"), refresh, LOCK_WAIT_MS)
  } catch (error) {
    const message = `The Codex login could not be refreshed: ${messageOf(error)}`
    if (!isValidFor(tokens, 0)) throw new Error(message)
    context.warn(message)
    return tokens
  }
}

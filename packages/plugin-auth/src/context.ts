import type { HostedInput } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import type { AuthOAuthResult, PluginOptions } from "@agent-perks/core"
import { connect, type OpenCode } from "@agent-perks/opencode"
import { type Env, messageOf } from "@agent-perks/system"
import type { Settings } from "./settings.ts"
import type { Login, LoginStore } from "./store.ts"

/** An embedding host passes its own store as `logins`. OpenCode's store is reached through its API. */
export type AuthInput = HostedInput & { logins?: LoginStore }

export type Credentials =
  | { key: string; metadata?: Record<string, string> }
  | { access: string; refresh: string; expires: number; accountId?: string; enterpriseUrl?: string }

/** A login in progress: what to show the user, and `finish`, which waits for the credentials. */
export interface PendingLogin {
  url: string
  instructions: string
  finish(): Promise<Credentials>
}

export interface AuthContext {
  opencode: OpenCode
  env: Env
  settings(): Promise<Settings>
  save(provider: string, login: Login): Promise<void>
  warn(message: string): void
  /** Starts a login and cancels any earlier one. `signal` aborts, with the reason, when the login must stop. */
  login(begin: (settings: Settings, signal: AbortSignal) => Promise<PendingLogin>): Promise<AuthOAuthResult>
  dispose(): Promise<void>
}

/** The state that each login plugin needs. The plugins load at every start, so settings are read only on demand. */
export function authContext(name: string, input: AuthInput, options: PluginOptions | undefined): AuthContext {
  const { directory, worktree, perks, logins } = input
  const opencode = perks?.opencode ?? connect(input)
  let current: AbortController | undefined

  async function settings(): Promise<Settings> {
    const config = perks?.config ?? (await loadConfig({ directory, worktree }))
    return config.section("auth", (await import("./settings.ts")).settingsSchema, options)
  }

  function failed(error: unknown): { type: "failed"; reason: string } {
    const reason = `The ${name} login failed: ${messageOf(error)}`
    // OpenCode 1.19.5 shows only that a login failed, so the reason is shown separately.
    if (!logins) opencode.notifyUser("error", reason)
    return { type: "failed", reason }
  }

  return {
    opencode,
    env: perks?.config.env ?? process.env,
    settings,
    warn: (message) => opencode.log("warn", message),
    save: (provider, login) => (logins ? logins.set(provider, login) : opencode.saveLogin(provider, login)),
    async login(begin) {
      current?.abort(new Error("a newer login took its place"))
      const attempt = new AbortController()
      current = attempt
      try {
        const loaded = await settings()
        const timeoutError = new Error(`it was not finished within ${loaded.loginTimeoutSeconds} s. Start it again`)
        setTimeout(() => attempt.abort(timeoutError), loaded.loginTimeoutSeconds * 1000).unref()
        const { url, instructions, finish } = await begin(loaded, attempt.signal)
        const callback = (): Promise<({ type: "success" } & Credentials) | { type: "failed" }> =>
          finish()
            .then(
              (credentials) => ({ type: "success" as const, ...credentials }),
              (error) => failed(attempt.signal.reason ?? error),
            )
            .finally(() => attempt.abort())
        return { url, instructions, method: "auto", callback }
      } catch (error) {
        const { reason } = failed(attempt.signal.reason ?? error)
        attempt.abort()
        throw new Error(reason)
      }
    },
    dispose: async () => current?.abort(new Error("the host shut down")),
  }
}

// OpenCode 2 calls a provider's login an integration. It stores the credentials, and has nothing like an `auth` hook's
// `loader`, so the options that a loader returns are applied to each request here.

import type { AuthHook, AuthMethod, AuthOAuthResult, AuthPrompt, Config } from "@agent-perks/core"
import { type JsonObject, messageOf } from "@agent-perks/system"
import type { Auth } from "@opencode-ai/sdk/v2"
import type { Bridge } from "./bridge.ts"
import type { HostCredential, HostLoginMethod } from "./host.ts"

type LoginResult = Awaited<ReturnType<Extract<AuthOAuthResult, { method: "auto" }>["callback"]>> & { reason?: string }

/** What a loader may return. OpenCode 1 hands these to the provider's SDK. */
export interface ProviderOptions {
  apiKey?: string
  baseURL?: string
  headers?: Record<string, string>
  fetch?: typeof fetch
}

export interface Logins {
  save(provider: string, login: Auth): Promise<void>
  /** The options of the loader for this provider, if there is one and the user has logged in. */
  optionsFor(provider: string): Promise<ProviderOptions | undefined>
}

/**
 * A login that a plugin runs can only end in OAuth tokens, so the whole login travels in their metadata. They count as
 * expired, because OpenCode then calls `refresh` before each use, which is a plugin's only way to store renewed tokens.
 */
function toCredential(methodID: string, login: Auth): HostCredential {
  const [access, refresh] = login.type === "oauth" ? [login.access, login.refresh] : [login.key, ""]
  const expires = login.type === "oauth" ? 0 : Number.MAX_SAFE_INTEGER
  return { type: "oauth", methodID, access, refresh, expires, metadata: JSON.parse(JSON.stringify({ login })) }
}

/** This also reads the credentials that OpenCode 2 has imported from version 1. */
function toLogin({ type, key, access, refresh, expires, metadata }: HostCredential): Auth {
  if (metadata?.login) return metadata.login as Auth
  return (type === "key" ? { type: "api", key, metadata } : { ...metadata, type, access, refresh, expires }) as Auth
}

function toField({ key, message, when, ...prompt }: AuthPrompt): JsonObject {
  const choices =
    prompt.type === "select"
      ? { required: true, options: prompt.options.map(({ label, value }) => ({ label, value })) }
      : prompt.placeholder && { placeholder: prompt.placeholder }
  return { type: "string", key, title: message, ...choices, ...(when && { when: [when] }) }
}

function hostMethod(method: AuthMethod, id: string, renew: HostLoginMethod["refresh"]): HostLoginMethod {
  const described = { label: method.label, ...(method.prompts?.length && { form: method.prompts.map(toField) }) }
  if (method.type === "api") return { method: { type: "key", ...described } }

  function finish(result: LoginResult): HostCredential {
    if (result.type === "failed") throw new Error(result.reason ?? "The login failed.")
    const { provider: _provider, ...login } = result
    return toCredential(id, { ...login, type: "key" in login ? "api" : "oauth" } as Auth)
  }
  return {
    method: { type: "oauth", id, ...described },
    refresh: renew,
    async authorize(answers) {
      const started = await method.authorize(answers)
      const shown = { url: started.url, instructions: started.instructions, mode: started.method }
      if (started.method === "auto") return { ...shown, callback: started.callback().then(finish) }
      return { ...shown, callback: (code: string) => started.callback(code).then(finish) }
    },
  }
}

export async function bridgeLogins(
  bridge: Bridge,
  config: () => Config,
  report: (error: unknown) => void,
): Promise<Logins> {
  const { ctx } = bridge
  /** For each provider, tokens that a plugin has renewed and OpenCode has not stored yet, and whose they are. */
  const renewed = new Map<string, { connection: string; login: Auth }>()
  const loaded = new WeakMap<AuthHook, { connection: string; options: Promise<ProviderOptions> }>()
  const authHooks = (): AuthHook[] => bridge.plugins.flatMap(({ auth }) => auth ?? [])

  const activeConnection = async (provider: string): Promise<string> =>
    JSON.stringify(await ctx.integration.connection.active(provider))

  /** The user may have logged in again since a renewal, perhaps to another account. */
  function renewalOf(provider: string, connection: string): Auth | undefined {
    const renewal = renewed.get(provider)
    return renewal && renewal.connection === connection ? renewal.login : undefined
  }

  async function stored(provider: string): Promise<Auth | undefined> {
    const connection = await ctx.integration.connection.active(provider)
    const credential = connection && (await ctx.integration.connection.resolve(connection))
    return credential && (renewalOf(provider, JSON.stringify(connection)) ?? toLogin(credential))
  }

  await ctx.integration.transform((editor) => {
    for (const { provider, methods } of authHooks()) {
      async function renew(credential: HostCredential): Promise<HostCredential> {
        if (!renewed.has(provider)) return credential
        const login = renewalOf(provider, await activeConnection(provider))
        if (login) renewed.delete(provider)
        return login ? toCredential(credential.methodID ?? "", login) : credential
      }
      try {
        for (const [index, method] of methods.entries())
          editor.method.update({ integrationID: provider, ...hostMethod(method, `plugin-${index}`, renew) })
      } catch (error) {
        // A throw in a transform would switch off the whole plugin, guards included.
        report(`A plugin's login for ${provider} cannot be offered: ${messageOf(error)}`)
      }
    }
  })

  await ctx.session.hook("model.request", async (event) => {
    const options = await logins.optionsFor(event.model.providerID)
    if (options?.baseURL) event.baseURL = options.baseURL
    Object.assign(event.headers, options?.headers)
  })

  const logins: Logins = {
    async save(provider, login) {
      renewed.set(provider, { connection: await activeConnection(provider), login })
      await stored(provider)
      if (renewed.get(provider)?.login === login)
        report(
          `OpenCode 2 did not store the login that a plugin set for ${provider}. Log in again with that plugin's method.`,
        )
    },
    async optionsFor(provider) {
      const auth = authHooks().findLast((hook) => hook.provider === provider)
      const connection = auth?.loader && (await ctx.integration.connection.active(provider))
      if (!auth?.loader || !connection) return undefined
      // A new login may be for another account or region, so the loader runs again.
      if (loaded.get(auth)?.connection !== JSON.stringify(connection)) {
        const described = { id: provider, models: {}, ...config().provider?.[provider] }
        const options = auth.loader(() => stored(provider) as Promise<Auth>, described as never)
        loaded.set(auth, { connection: JSON.stringify(connection), options })
        options.catch(() => loaded.delete(auth))
      }
      return loaded.get(auth)?.options
    },
  }
  return logins
}

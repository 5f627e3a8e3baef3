import { hint } from "@agent-perks/config"
import type { AuthHook, AuthMethod } from "@agent-perks/core"
import type { Login, LoginStore } from "@agent-perks/plugin-auth/store"
import type { LoadedPlugin } from "./loader/load.ts"

export interface PendingLogin {
  /** Where the user goes, if anywhere. */
  url: string
  instructions: string
  /** Waits for the login and stores it, or rejects with the reason. Give `code` if the method asks the user to paste one. */
  finish(code?: string): Promise<void>
}

/** `host.auth`: runs the plugins' `auth` hooks for a program that has no OpenCode to do so. */
export interface Auth {
  /** Each provider's ways to log in, with their prompts. Of two plugins for one provider, the later one's. */
  methods: Record<string, AuthMethod[]>
  /** `method` is an index into `methods[provider]`. A method of type `api` takes its key from `answers.key`. */
  login(provider: string, options?: { method?: number; answers?: Record<string, string> }): Promise<PendingLogin>
  logout(provider: string): Promise<void>
  /** Options for the provider's SDK, such as `fetch` and `baseURL`. Rejects if there is no login. */
  options(provider: string): Promise<{ fetch?: typeof fetch; baseURL?: string; apiKey?: string }>
}

type Outcome = Awaited<ReturnType<Awaited<ReturnType<Extract<AuthMethod, { type: "oauth" }>["authorize"]>>["callback"]>>

function toLogin(provider: string, outcome: Outcome & { reason?: string }): Login {
  if (outcome.type === "failed") throw new Error(outcome.reason ?? `The ${provider} login failed`)
  return { ...outcome, type: "key" in outcome ? "api" : "oauth" } as Login
}

export function createAuth(plugins: readonly LoadedPlugin[], store: LoginStore): Auth {
  const hooks = new Map(plugins.flatMap(({ hooks: { auth } }) => (auth ? [[auth.provider, auth] as const] : [])))

  function hookOf(provider: string): AuthHook {
    const hook = hooks.get(provider)
    if (!hook) throw new Error(`No plugin has a login for "${provider}"; ${hint(provider, [...hooks.keys()])}`)
    return hook
  }

  return {
    methods: Object.fromEntries([...hooks].map(([provider, { methods }]) => [provider, methods])),
    async login(provider, { method: index = 0, answers = {} } = {}) {
      const method = hookOf(provider).methods[index]
      if (!method) throw new Error(`${provider} has no login method ${index}`)
      const save = (outcome: Outcome): Promise<void> => store.set(provider, toLogin(provider, outcome))
      if (method.type === "oauth") {
        const begun = await method.authorize(answers)
        return {
          url: begun.url,
          instructions: begun.instructions,
          finish: async (code = "") => save(await begun.callback(code)),
        }
      }
      const { key, ...metadata } = answers
      if (!key) throw new Error(`"${method.label}" needs answers.key`)
      const finish = async (): Promise<void> =>
        save({ key, metadata, ...((await method.authorize?.(answers)) ?? { type: "success" }) } as Outcome)
      return { url: "", instructions: "", finish }
    },
    logout: (provider) => store.set(provider, undefined),
    async options(provider) {
      const { loader } = hookOf(provider)
      const stored = (): Promise<Login> => store.get(provider) as Promise<Login>
      const login = await stored()
      if (!login) throw new Error(`There is no login for ${provider}`)
      const record = { id: provider, name: provider, source: "custom" as const, env: [], options: {}, models: {} }
      return { ...(login.type === "api" && { apiKey: login.key }), ...(await loader?.(stored, record)) }
    },
  }
}

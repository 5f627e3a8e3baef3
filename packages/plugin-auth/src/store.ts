import { join } from "node:path"
import type { AuthHook } from "@agent-perks/core"
import { type Env, folders, isObject, openStore } from "@agent-perks/system"

/** One provider's credentials, in OpenCode's shape. */
export type Login = Awaited<ReturnType<Parameters<NonNullable<AuthHook["loader"]>>[0]>>

/** Where an embedding program keeps credentials. `get` must see what another process has `set`. */
export interface LoginStore {
  get(provider: string): Promise<Login | undefined>
  /** `undefined` removes the login. */
  set(provider: string, login: Login | undefined): Promise<void>
}

/** The private file `logins.json` in the state folder. */
export function fileLogins(env: Env, report: (message: string) => void): LoginStore {
  const file = join(folders(env).state, "logins.json")
  const store = openStore<{ logins: Record<string, Login | undefined> }>({
    file,
    version: 1,
    empty: () => ({ logins: {} }),
    parse(stored) {
      if (!isObject(stored) || !isObject(stored.logins)) throw new Error("it has no logins")
      return { logins: stored.logins as Record<string, Login> }
    },
    // The JSON parser's message is not reported, because it quotes the file's text, which may include a token.
    report: () => report(`Cannot read ${file}. Log in again; the damaged file is then kept beside the new one`),
  })
  return {
    get: async (provider) => Object.entries(store.read().logins).find(([name]) => name === provider)?.[1],
    set: (provider, login) =>
      store.update((data) => {
        data.logins = { ...data.logins, [provider]: login }
      }),
  }
}

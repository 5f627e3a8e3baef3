import type { AuthHook, Plugin } from "@agent-perks/core"
import { type AuthInput, authContext } from "./context.ts"
import { PROMPTS } from "./toothfairyai/account.ts"

/** The ToothFairyAI login. Copilot and Codex are on subpaths, since listing them would replace OpenCode's own. */
export const ToothFairyAI: Plugin = async (input: AuthInput, options) => {
  const context = authContext("ToothFairyAI", input, options)
  const auth: AuthHook = {
    provider: "toothfairyai",
    methods: [
      {
        // OpenCode 1.19.5 does not pass the key to a method of type `api`, so such a method could not check it.
        type: "oauth",
        label: "API key",
        prompts: PROMPTS,
        authorize: (answers = {}) =>
          context.login(async ({ toothfairyai }, signal) =>
            (await import("./toothfairyai/login.ts")).beginLogin(answers, context.env, toothfairyai, signal),
          ),
      },
    ],
    loader: async (stored) => (await import("./toothfairyai/requests.ts")).providerOptions(stored, context),
  }

  return {
    auth,
    dispose: context.dispose,
    async config(config) {
      const declared = config.provider?.toothfairyai
      if (declared) Object.assign(declared, { name: "ToothFairyAI", npm: "@ai-sdk/openai-compatible", ...declared })
      // OpenCode 1.19.5 fails every request if it has a login and a loader for an undeclared provider. Declaring the
      // provider here would not do, because OpenCode then picks its default model only from declared providers.
      else if (!input.logins) delete auth.loader
    },
  }
}

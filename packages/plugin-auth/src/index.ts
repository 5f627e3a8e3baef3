import type { Plugin } from "@agent-perks/core"
import { authContext } from "./context.ts"
import { PROMPTS } from "./toothfairyai/account.ts"

/** The ToothFairyAI login. Copilot and Codex are on subpaths, since listing them would replace OpenCode's own. */
export const ToothFairyAI: Plugin = async (input, options) => {
  const context = authContext("ToothFairyAI", input, options)
  return {
    dispose: context.dispose,
    async config(config) {
      // With a stored login for a provider that it does not know, OpenCode fails every request.
      const declared = { name: "ToothFairyAI", npm: "@ai-sdk/openai-compatible", ...config.provider?.toothfairyai }
      config.provider = { ...config.provider, toothfairyai: declared }
    },
    auth: {
      provider: "toothfairyai",
      methods: [
        {
          // OpenCode never shows the key to a method of type `api`, so such a method could not check it.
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
    },
  }
}

import type { Plugin } from "@agent-perks/core"
import { authContext } from "../context.ts"

/** The OpenAI Codex login: in a browser with PKCE, or with a device code. */
export const Codex: Plugin = async (input, options) => {
  const context = authContext("Codex", input, options)
  return {
    dispose: context.dispose,
    auth: {
      provider: "openai",
      methods: [
        {
          type: "oauth",
          label: "ChatGPT in a browser",
          authorize: () =>
            context.login(async ({ codex }, signal) => (await import("./browser.ts")).beginLogin(codex, signal)),
        },
        {
          type: "oauth",
          label: "ChatGPT with a device code",
          authorize: () =>
            context.login(async ({ codex }, signal) => (await import("./device.ts")).beginLogin(codex, signal)),
        },
        { type: "api", label: "API key" },
      ],
      loader: async (stored) => (await import("./requests.ts")).providerOptions(stored, context),
    },
    async "chat.headers"({ model, sessionID }, { headers }) {
      if (model?.providerID === "openai") headers["session-id"] = sessionID
    },
  }
}

import type { Plugin } from "@agent-perks/core"
import { AGENTS } from "@agent-perks/opencode"
import { authContext } from "../context.ts"
import { PROMPTS } from "./account.ts"

const PROVIDER = "github-copilot"

/** The GitHub Copilot login, by GitHub's device flow. */
export const Copilot: Plugin = async (input, options) => {
  const context = authContext("GitHub Copilot", input, options)
  return {
    dispose: context.dispose,
    auth: {
      provider: PROVIDER,
      methods: [
        {
          type: "oauth",
          label: "GitHub device code",
          prompts: PROMPTS,
          authorize: (answers = {}) =>
            context.login(async ({ copilot }, signal) =>
              (await import("./login.ts")).beginLogin(answers, copilot, signal),
            ),
        },
      ],
      loader: async (stored) => (await import("./requests.ts")).providerOptions(stored, context),
    },
    // A compaction's or subagent's request ends in a user message that no person wrote. The body alone does not reveal
    // that, so `x-initiator` is set here.
    async "chat.headers"({ model, agent, sessionID }, { headers }) {
      if (model?.providerID !== PROVIDER) return
      if (agent === AGENTS.compaction || (await context.opencode.parentOf(sessionID))) headers["x-initiator"] = "agent"
    },
  }
}

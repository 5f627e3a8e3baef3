import { tool } from "@agent-perks/core"
import { askConsent, hostContext } from "./index.ts"

export const First = async (input) => {
  const context = hostContext(input, process.env)
  return {
    ...context.opencode.commandHooks({
      echo: { description: "Echoes", run: async ({ args }) => `echo: ${args}` },
      fail: { description: "Fails", run: async () => Promise.reject(new Error("no such thing")) },
    }),
    tool: {
      launch: tool({
        description: "Needs consent",
        args: {},
        execute: (_, call) => askConsent(context, call, "launch\nit").then(() => "launched"),
      }),
    },
    "experimental.text.complete": async (_, output) => {
      output.text = output.text.replace("SIGN", "signed")
    },
  }
}

export const Second = async (input) =>
  hostContext(input, process.env).opencode.commandHooks({
    work: { description: "Prompts", run: async ({ args }) => ({ prompt: `Work on ${args}` }) },
  })

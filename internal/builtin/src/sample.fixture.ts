import { tool } from "@agent-perks/core"
import { board, commandHooks, createConsent, mergeHooks } from "./index.ts"

export const First = async (input) => {
  const consent = createConsent(input)
  board(input.directory).redactor = { mask: async (text) => text.replaceAll("hunter2", "<masked>") }
  return mergeHooks(
    commandHooks(input, {
      echo: { description: "Echoes", run: async ({ args }) => `echo: ${args}` },
      fail: { description: "Fails", run: async () => Promise.reject(new Error("no such thing")) },
    }),
    consent.hooks,
    {
      tool: {
        launch: tool({
          description: "Needs consent",
          args: {},
          execute: (_, context) => consent.ask(context, "launch\nit").then(() => "launched"),
        }),
      },
      "experimental.text.complete": async (_, output) => {
        output.text = output.text.replace("SIGN", "signed")
      },
    },
  )
}

export const Second = async (input) =>
  mergeHooks(
    commandHooks(input, { work: { description: "Prompts", run: async ({ args }) => ({ prompt: `Work on ${args}` }) } }),
    createConsent(input).hooks,
  )

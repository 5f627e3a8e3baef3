import type { Plugin } from "@agent-perks/core"

export const Stage: Plugin = async () => ({
  "shell.env": async (_input, { env }) => {
    env.STAGE = "staging"
  },
  "experimental.chat.system.transform": async (_input, { system }) => {
    system.push("House rule: deploy to staging only.")
  },
})

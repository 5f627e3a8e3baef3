import { basename } from "node:path"
import type { Plugin } from "@agent-perks/core"

export const ProtectEnv: Plugin = async () => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    // A throw stops the call, and the model reads the message.
    if (tool === "read" && basename(args.filePath).startsWith(".env")) throw new Error(".env is off limits")
  },
})

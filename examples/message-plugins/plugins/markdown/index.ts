// TypeScript, with no compile step. Sets file names as code, and tells the channel to render Markdown.
import type { Hooks } from "agent-perks/messages"

export const hooks: Hooks = {
  async transformOutgoing(reply) {
    const text = reply.replace(/(?<=^|\s)[\w/-]+\.(?:ts|js|json|md)\b/g, "`$&`")
    return { text, metadata: { parseMode: "markdown" } }
  },
}

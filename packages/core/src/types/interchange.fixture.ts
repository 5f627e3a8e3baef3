// Compiled by types.test.ts. It fails to compile if our types and OpenCode's drift apart.
import type * as Theirs from "@opencode-ai/plugin"
import { tool as theirTool } from "@opencode-ai/plugin"
import type * as Ours from "../index.ts"
import { tool as ourTool } from "../index.ts"

export const theirsAsOurs = (plugin: Theirs.Plugin): Ours.Plugin => plugin
export const oursAsTheirs = (plugin: Ours.Plugin): Theirs.Plugin => plugin
export const theirModuleAsOurs = (module: Theirs.PluginModule): Ours.PluginModule => module
export const ourModuleAsTheirs = (module: Ours.PluginModule): Theirs.PluginModule => module
export const theirContextAsOurs = (context: Theirs.ToolContext): Ours.ToolContext => context
export const ourContextAsTheirs = (context: Ours.ToolContext): Theirs.ToolContext => context

// Optional members do not affect assignability, so the hook names are compared by themselves.
export const everyHookOfTheirs = (name: keyof Theirs.Hooks): keyof Ours.Hooks => name
export const everyHookOfOurs = (name: keyof Ours.Hooks): keyof Theirs.Hooks => name

export const written: Theirs.Plugin = async () => ({
  tool: {
    a: ourTool({ description: "", args: { n: theirTool.schema.number() }, execute: async ({ n }) => n.toFixed() }),
  },
})

export const specified: Ours.Plugin = async () => ({
  tool: { a: theirTool({ description: "", args: { s: ourTool.schema.string() }, execute: async ({ s }) => s.trim() }) },
  async event({ event }) {
    if (event.type === "permission.asked") event.properties.patterns.join()
    if (event.type === "tool.execute.after") event.properties.tool.trim()
  },
  "tool.execute.before": async (_input, output) => void output.args.filePath.includes(".env"),
  "permission.ask": async (_input, output) => {
    // @ts-expect-error There are three answers.
    output.status = "maybe"
  },
})

/** The events that the specification lists. */
export const events: Ours.Event["type"][] = [
  "command.executed",
  "file.edited",
  "file.watcher.updated",
  "lsp.client.diagnostics",
  "lsp.updated",
  "message.part.removed",
  "message.part.updated",
  "message.removed",
  "message.updated",
  "permission.asked",
  "permission.replied",
  "server.connected",
  "session.created",
  "session.compacted",
  "session.deleted",
  "session.diff",
  "session.error",
  "session.idle",
  "session.status",
  "session.updated",
  "tool.execute.after",
  "tool.execute.before",
  "tui.prompt.append",
  "tui.command.execute",
  "tui.toast.show",
]

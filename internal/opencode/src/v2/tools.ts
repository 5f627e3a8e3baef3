import type { ToolContext, ToolDefinition } from "@agent-perks/core"
import { type JsonObject, sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { toJsonSchema } from "../json-schema.ts"
import { isOwnSchema, TOOLS } from "../tools.ts"
import type { SelfCheckingTool } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import type { ToolEditor } from "./editors.ts"
import type { HostTool, HostToolContext } from "./host.ts"
import { CODE_TOOL, expandHome, hostArguments, hostName, offeredName, ourArguments } from "./names.ts"
import { textOf } from "./parts.ts"
import { fileMetadata } from "./tool-metadata.ts"

/** For each call's input, the arguments that hooks saw. So plugins with separate adapters see one object, as in OpenCode 1. */
const argumentsSeen = sharedState(WHOLE_PROCESS, "tool arguments", () => new WeakMap<object, JsonObject>())

/** OpenCode 2 drops the descriptions of a zod schema, and keeps those of JSON Schema. */
async function inputSchema({ args = {}, checksArguments }: SelfCheckingTool): Promise<object> {
  const fields = Object.values(args)
  if (checksArguments || fields.length === 0) return { type: "object", properties: {} }
  if (!fields.some((field) => field?._zod)) return { type: "object", properties: args, required: Object.keys(args) }
  return toJsonSchema((await import("@agent-perks/core")).tool.schema.object(args))
}

/** OpenCode 2.2.5 ends the stream of events if one has metadata that is not JSON, such as `undefined`. */
const asJson = (metadata: object = {}): JsonObject => JSON.parse(JSON.stringify(metadata))

function toolContext({ ctx, directory }: Bridge, call: HostToolContext): ToolContext & { callID: string } {
  const { sessionID, messageID, agent } = call
  return {
    sessionID,
    messageID,
    agent,
    callID: call.id,
    directory,
    worktree: ctx.location.project.directory,
    abort: call.signal,
    metadata: ({ metadata = {} }) => void call.progress(asJson(metadata)).catch(() => {}),
    async ask({ permission, patterns, always, metadata }) {
      await ctx.permission.assert({
        sessionID,
        action: hostName(permission),
        resources: patterns,
        save: always,
        metadata: asJson(metadata),
      })
    },
  }
}

/** The plugins' tools as OpenCode 2 takes them. */
export function hostTools(
  bridge: Bridge,
  all: Record<string, ToolDefinition> = Object.assign({}, ...bridge.plugins.map(({ tool }) => tool)),
): Promise<HostTool[]> {
  return Promise.all(
    Object.entries(all).map(
      async ([name, definition]): Promise<HostTool> => ({
        // The prompts of a plugin that replaces `task` call it by that name.
        name: name === TOOLS.subagent ? name : hostName(name),
        description: definition.description,
        input: await inputSchema(definition),
        // By default, a plugin's tool could be called only from code that the model writes.
        options: { codemode: false },
        async execute(input, call) {
          const result = await definition.execute(input as never, toolContext(bridge, call))
          const { output, metadata = {}, attachments = [] } = typeof result === "string" ? { output: result } : result
          const files = attachments.map(({ url, mime, filename }) => ({ type: "file", uri: url, mime, name: filename }))
          return { content: [{ type: "text", text: output }, ...files], metadata: asJson(metadata) }
        },
      }),
    ),
  )
}

/** A tool that replaces a built-in one is governed by the same permission. */
function addTool(editor: ToolEditor, tool: HostTool): void {
  const name = hostName(tool.name)
  const permission = editor.get(name)?.options?.permission ?? name
  if (name !== tool.name) editor.remove(name)
  editor.add({ ...tool, options: { ...tool.options, permission } })
}

/** Keeps the plugins' tools in OpenCode's list. */
export async function offerTools(bridge: Bridge, started: () => HostTool[]): Promise<void> {
  const { ctx, shared } = bridge
  function current(): HostTool[] {
    const { added = [], removed = [] } = bridge.changedTools ?? {}
    return [...added, ...started()].filter(({ name }) => !removed.includes(name))
  }
  function offer(editor: ToolEditor, tools: HostTool[]): void {
    for (const tool of tools) {
      shared.pluginTools.set(offeredName(tool.name), tool.name)
      addTool(editor, tool)
    }
  }
  await ctx.tool.transform((editor) => offer(editor, current()))
  // OpenCode 2.2.5 sets up its browser after the user's plugins, and its tools would replace theirs of the same names.
  function restore(editor: ToolEditor): void {
    const replaced = current().filter(({ name }) => isOwnSchema(editor.get(offeredName(name))?.input))
    // The plugin's tool must not inherit the browser's permission, which is denied outside the desktop app.
    for (const { name } of replaced) editor.remove(offeredName(name))
    offer(editor, replaced)
  }
  bridge.beforeFirstPrompt(() => ctx.tool.transform(restore))
}

export async function bridgeToolCalls(bridge: Bridge): Promise<void> {
  const { ctx } = bridge
  /** A tool that code calls has the call id of that code. From 2.5 on, code can outlast its call, and the event says who called. */
  const codeCalls = new Set<string>()
  await ctx.tool.hook("execute.before", async (event) => {
    // A plugin's prompts tell the model to call its tools by their own names.
    if (bridge.shared.pluginTools.has(offeredName(event.tool))) event.tool = offeredName(event.tool)
    const { tool, sessionID, id: callID } = event
    const seen = Object.assign(
      argumentsSeen.get(event.input as object) ?? {},
      expandHome(ourArguments(tool, event.input)),
    )
    const { args } = await bridge.trigger(
      "tool.execute.before",
      { tool: bridge.toolName(tool), sessionID, callID },
      { args: seen },
    )
    // Such code can `fetch`, so a secret must not be restored into it. The tools that it calls come through here one by one.
    if (tool === CODE_TOOL) return void codeCalls.add(sessionID + callID)
    event.input = hostArguments(tool, args, event.input)
    argumentsSeen.set(event.input as object, args)
  })

  await ctx.tool.hook("execute.after", async (event) => {
    const { tool, sessionID, id: callID, result, error } = event
    if (tool === CODE_TOOL) codeCalls.delete(sessionID + callID)
    const fromCode = event.codemode ?? codeCalls.has(sessionID + callID)
    // In OpenCode 1 the hook sees no failure. But code sees an error's message, which may repeat a secret.
    if (!(result || fromCode) || !bridge.has("tool.execute.after")) return
    const call = {
      tool: bridge.toolName(tool),
      sessionID,
      callID,
      args: ourArguments(tool, event.input),
      ...(fromCode && { fromCode }),
    }
    const before = result ? textOf(result.content) : (error?.message ?? "")
    const files = Array.isArray(result?.content) ? result.content.filter(({ type }) => type !== "text") : []
    const given = {
      title: "",
      output: before,
      ...(files.length > 0 && {
        attachments: files.map(({ type, uri, mime, name }) => ({ type, url: uri, mime, filename: name })),
      }),
      metadata: {
        ...result?.metadata,
        ...fileMetadata(tool, call.args, result?.metadata, before, bridge.directory),
        ...(fromCode && { value: result?.output }),
      },
    }
    const { output, metadata } = await bridge.trigger("tool.execute.after", call, given)
    if (!result && output !== before) throw new Error(output)
    if (!result) return
    const left = (given.attachments ?? []).map(({ type, url, mime, filename }) => ({
      type,
      uri: url,
      mime,
      ...(filename && { name: filename }),
    }))
    const isSame =
      output === before && left.length === files.length && left.every(({ uri }, index) => uri === files[index]?.uri)
    const content = isSame ? result.content : [{ type: "text", text: output }, ...left]
    event.result = { ...result, content, ...(fromCode && "output" in result && { output: metadata.value }) }
  })

  await ctx.shell.hook("create.before", async ({ cwd, env }) => {
    const { env: added } = await bridge.trigger("shell.env", { cwd }, { env: {} })
    const { shellVariables } = bridge.shared
    shellVariables.set(env, [...(shellVariables.get(env) ?? []), ...Object.keys(added)])
    Object.assign(env, added)
  })
}

// The hooks that come before a model request. OpenCode 2 has one for each kind of request, where the specification has one
// for each part of it.

import type { Event, HookInput } from "@agent-perks/core"
import { type JsonObject, withDeadline } from "@agent-perks/system"
import { AGENTS } from "../agents.ts"
import { finishedCall, sessionOf } from "../events.ts"
import { toJsonSchema } from "../json-schema.ts"
import type { Bridge } from "./bridge.ts"
import type { HostModel, ModelCall } from "./host.ts"
import { prepareMessages, transformMessages, userMessage } from "./messages.ts"
import { ourSelection } from "./names.ts"
import { userInfo } from "./parts.ts"

const EVENT_LAG_MS = 1000

async function describeRequest(
  { ctx, models }: Bridge,
  sessionID: string,
  agent: string,
  ref: HostModel,
): Promise<HookInput<"chat.params">> {
  const { id, providerID } = ref
  const name = `${providerID}/${id}`
  // The list holds every model of every provider, so it is fetched only for one that is new.
  if (!models.has(name))
    for (const each of (await ctx.model.list()).data) models.set(`${each.providerID}/${each.id}`, each)
  const known = models.get(name)
  const model = { ...known, id, providerID, api: { id, url: "", npm: known?.package ?? "" } }
  const provider = { source: "config", id: providerID, info: { id: providerID }, options: {} }
  const message = userInfo({ sessionID, messageID: "" }, ourSelection(agent, ref))
  return { sessionID, agent, model, provider, message } as unknown as HookInput<"chat.params">
}

/** A call's cost arrives as an event, which can be later than the next request. A spending cap would then be a call behind. */
function trackCosts({ events }: Bridge): (sessionID: string) => Promise<void> {
  const uncounted = new Map<string, PromiseWithResolvers<void>>()
  events.on("event", (event: Event) => {
    const isOver = finishedCall(event) || event.type === "session.idle"
    const isRetry = event.type === "session.status" && event.properties.status.type === "retry"
    if (!isOver && !isRetry) return
    const sessionID = sessionOf(event) ?? ""
    uncounted.get(sessionID)?.resolve()
    uncounted.delete(sessionID)
  })
  return async function waitForLastCost(sessionID) {
    const last = uncounted.get(sessionID)
    if (last) await withDeadline(last.promise, EVENT_LAG_MS, "").catch(() => {})
    uncounted.set(sessionID, Promise.withResolvers())
  }
}

const SUBAGENTS = "\n\nAvailable subagents:\n"

/** OpenCode 1 appends the list of subagents after `tool.definition`, so a plugin that replaces the description expects it to stay. */
function withSubagents(changed: string, original: string): string {
  const at = original.indexOf(SUBAGENTS)
  return at < 0 || changed.includes(SUBAGENTS.trim()) ? changed : changed + original.slice(at)
}

async function defineTools(bridge: Bridge, tools: ModelCall["tools"] = {}): Promise<void> {
  for (const [name, { description, input }] of Object.entries(tools)) {
    const given = { description, parameters: input, jsonSchema: input }
    const output = await bridge.trigger("tool.definition", { toolID: bridge.toolName(name) }, given)
    const schema = output.parameters === input ? output.jsonSchema : await toJsonSchema(output.parameters)
    tools[name] = {
      ...tools[name],
      description: withSubagents(output.description, description),
      input: schema ?? input,
    }
  }
}

async function setOptions(bridge: Bridge, request: HookInput<"chat.params">, call: ModelCall): Promise<void> {
  const { temperature, topP, topK, maxTokens, ...options } = call.options
  const given = { temperature, topP, topK, maxOutputTokens: maxTokens, options }
  const { maxOutputTokens, options: more, ...sampling } = await bridge.trigger("chat.params", request, given as never)
  const all: JsonObject = { ...more, ...sampling, maxTokens: maxOutputTokens }
  call.options = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined))
}

async function prepare(bridge: Bridge, call: ModelCall, agent: string): Promise<void> {
  const { sessionID } = call
  bridge.translator.own.add(sessionID)
  await bridge.translator.sideCosts.expect(sessionID, () => bridge.ctx.session.get({ sessionID }))
  const request = await describeRequest(bridge, sessionID, agent, call.model)
  call.messages = prepareMessages(call.messages)
  if (agent === AGENTS.compaction) {
    const { context, prompt } = await bridge.trigger("experimental.session.compacting", { sessionID }, { context: [] })
    // OpenCode 2 appends its own prompt, which cannot be replaced. So a hook's prompt comes before it.
    call.messages.push(...[...context, ...(prompt ? [prompt] : [])].map(userMessage))
  }
  if (bridge.has("experimental.chat.messages.transform")) {
    call.messages = await transformMessages(
      call.messages,
      sessionID,
      ourSelection(agent, call.model),
      async (messages) => (await bridge.trigger("experimental.chat.messages.transform", {}, { messages })).messages,
    )
  }
  const before = call.system
  const texts = { system: before.map(({ text }) => text) }
  const { system } = await bridge.trigger(
    "experimental.chat.system.transform",
    { sessionID, model: request.model },
    texts,
  )
  call.system = system.map((text, index) => ({ ...before[index], type: "text", text }))
  if (bridge.has("tool.definition")) await defineTools(bridge, call.tools)
  await setOptions(bridge, request, call)
}

export async function bridgeRequests(bridge: Bridge): Promise<void> {
  const { session } = bridge.ctx
  const waitForLastCost = trackCosts(bridge)
  await session.hook("context", async (call) => {
    await waitForLastCost(call.sessionID)
    await prepare(bridge, call, call.agent ?? "")
  })
  await session.hook("compaction", async (call) => {
    await waitForLastCost(call.sessionID)
    await prepare(bridge, call, AGENTS.compaction)
  })
  await session.hook("title", (call) => prepare(bridge, call, AGENTS.title))
  await session.hook("generate", (call) => prepare(bridge, call, call.agent ?? ""))
  await session.hook("model.request", async ({ sessionID, agent, model, kind, headers }) => {
    if (!bridge.has("chat.headers")) return
    const request = { ...(await describeRequest(bridge, sessionID, agent, model)), kind }
    Object.assign(headers, (await bridge.trigger("chat.headers", request, { headers: {} })).headers)
  })
}

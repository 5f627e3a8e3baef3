import type { ServerResponse } from "node:http"
import { text as readBody } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { hostArguments, hostName } from "@agent-perks/opencode/testing"
import { isObject } from "@agent-perks/system"
import { type Line, OPENCODE_LINE } from "./lines.ts"
import { type Listener, listen } from "./listen.ts"
import { describeRequest, type ModelRequest } from "./requests.ts"

export interface ScriptedCall {
  tool: string
  args?: unknown
}

/** One answer of the model. A string is short for `{ text }`. */
export interface Reply extends Partial<ScriptedCall> {
  text?: string
  reasoning?: string
  /** Several tool calls at once. */
  calls?: ScriptedCall[]
  /** Default: 100 in, 100 out. `input` includes `cached`, and `output` includes `reasoning`. */
  usage?: { input?: number; output?: number; cached?: number; reasoning?: number }
  /** An HTTP error in place of an answer. OpenCode retries 429 and 5xx. */
  error?: { status: number; message?: string; headers?: Record<string, string> }
  /** Why the reply ends, such as `length`. Default: `stop`, or `tool_calls`. */
  finish?: string
  /** Ends the stream after the text, with no finish reason and no usage. */
  cut?: boolean
  /** Sends nothing more after the text, and keeps the connection open. */
  hang?: boolean
  delayMs?: number
}

export type Step = string | Reply | ((request: ModelRequest) => string | Reply | Promise<string | Reply>)

/** A reply that serves as a compaction's summary. OpenCode 2 refuses one that has none of its headings. */
export const summary = (text: string): string => `## Objective\n${text}`

export interface ScriptedModel extends Listener {
  /** Everything received, title requests included. */
  requests: ModelRequest[]
  /** Replaces the script: each step answers one request. Title requests use up none. */
  script(...steps: Step[]): void
  /** Answers once the script has run out. Default: `"ok"`. */
  otherwise: Step
  /** Answers each request for a title. By default that is free, since only OpenCode 2 reports what a title cost. */
  title: Step
}

/** Scripts name tools and arguments as OpenCode 1 does, and so does a plugin's tool that replaces a built-in one. */
function forVersion2({ tool, args = {} }: ScriptedCall, { body, tools }: ModelRequest): ScriptedCall {
  const offered = (body.tools ?? []) as { function: { name: string } }[]
  const name = offered.some((each) => each.function.name === tool) ? tool : hostName(tool)
  return { tool: name, args: isObject(args) ? hostArguments(name, args, tools[tool]?.parameters.properties) : args }
}

function stream(response: ServerResponse, reply: Reply, id: number, line: Line, request: ModelRequest): void {
  const scripted = reply.calls ?? (reply.tool ? [{ tool: reply.tool, args: reply.args }] : [])
  const calls = line === 2 ? scripted.map((call) => forVersion2(call, request)) : scripted
  const { input = 100, output = 100, cached = 0, reasoning = 0 } = reply.usage ?? {}
  const send = (delta: object, finish: string | null = null, usage?: object): boolean =>
    response.write(
      `data: ${JSON.stringify({ id: `reply-${id}`, choices: [{ index: 0, delta, finish_reason: finish }], usage })}\n\n`,
    )

  response.writeHead(200, { "content-type": "text/event-stream" })
  if (reply.reasoning) send({ reasoning_content: reply.reasoning })
  if (reply.text) send({ content: reply.text })
  for (const [index, { tool, args = {} }] of calls.entries()) {
    const call = { name: tool, arguments: JSON.stringify(args) }
    send({ tool_calls: [{ index, id: `call_${id}_${index}`, type: "function", function: call }] })
  }
  if (reply.hang) return
  if (reply.cut) return void response.end()
  send({}, reply.finish ?? (calls.length > 0 ? "tool_calls" : "stop"), {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens_details: { reasoning_tokens: reasoning },
  })
  response.end("data: [DONE]\n\n")
}

/** An OpenAI-compatible chat endpoint on loopback that says what it is told to, and records what it is sent. */
export async function startModel(line: Line = OPENCODE_LINE): Promise<ScriptedModel> {
  let steps: Step[] = []
  const listener = await listen(async (incoming, response) => {
    const request = describeRequest(incoming.headers, await readBody(incoming), line)
    const id = model.requests.push(request)
    const step = request.kind === "title" ? model.title : (steps.shift() ?? model.otherwise)
    const answer = typeof step === "function" ? await step(request) : step
    const reply = typeof answer === "string" ? { text: answer } : answer
    if (reply.delayMs) await sleep(reply.delayMs, undefined, { ref: false })
    if (!reply.error) return stream(response, reply, id, line, request)
    const { status, message = "Scripted error", headers } = reply.error
    response.writeHead(status, { "content-type": "application/json", ...headers })
    response.end(JSON.stringify({ error: { message } }))
  })
  const model: ScriptedModel = {
    ...listener,
    requests: [],
    otherwise: "ok",
    title: { text: "Scripted session", usage: { input: 0, output: 0 } },
    script(...next) {
      steps = next
    },
  }
  return model
}

import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { text as readBody } from "node:stream/consumers"

/** Gives the tool call with which to answer a request. With none, the model ends its turn. */
type Script = (body: string) => Promise<object | undefined>

/** A model on loopback that speaks chat completions. Each reply reports a million tokens of input. */
export async function startTrialModel(script: Script): Promise<{ url: string; requests: string[]; close(): void }> {
  const requests: string[] = []
  const server = createServer(async (request, response) => {
    const body = await readBody(request).catch(() => "")
    const id = `call_${requests.push(body)}`
    const call = await script(body)
    const delta = call ? { tool_calls: [{ index: 0, id, type: "function", function: call }] } : { content: "Done" }
    const choices = [{ index: 0, delta, finish_reason: call ? "tool_calls" : "stop" }]
    const usage = { prompt_tokens: 1_000_000, completion_tokens: 0 }
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end(`data: ${JSON.stringify({ choices, usage })}\n\ndata: [DONE]\n\n`)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    close: () => server.close().closeAllConnections(),
  }
}

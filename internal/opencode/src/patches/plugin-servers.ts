// OpenCode 2 gives plugins no server address, and some plugins for OpenCode 1 make a client of their own from `serverUrl`.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import { type Layer, patchFetch } from "./fetch.ts"

type Answer = (request: Request) => Promise<Response>

const DOMAIN = ".opencode.invalid"

const servers = sharedState(WHOLE_PROCESS, "plugin servers", () => new Map<string, Answer>())

const pluginServers: Layer = (send, input, init) => {
  const url = input instanceof Request ? input.url : String(input)
  const answer = url.includes(DOMAIN) && servers.get(URL.parse(url)?.host ?? "")
  return answer ? answer(new Request(input as Request, init)) : send(input, init)
}

/** Makes an address that `fetch` answers inside this process. It is random, because the model's code in `execute` can `fetch` too. */
export function serveInFetch(answer: Answer): { url: URL; close(): void } {
  const url = new URL(`http://${crypto.randomUUID()}${DOMAIN}`)
  patchFetch({ "plugin servers": pluginServers })
  servers.set(url.host, answer)
  return { url, close: () => void servers.delete(url.host) }
}

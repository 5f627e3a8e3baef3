import { text } from "node:stream/consumers"
import { hostContext } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { createSandbox, listen } from "@agent-perks/testkit"
import { createOpencodeClient } from "@opencode-ai/sdk/client"
import { fileLogins } from "./store.ts"

/** A loopback server. `answer` gives `[status, body, headers]`, and each request is recorded with its fields parsed. */
export async function standIn(answer) {
  const requests = []
  const server = await listen(async (incoming, response) => {
    const url = new URL(incoming.url, "http://localhost")
    const raw = await text(incoming)
    const isJson = incoming.headers["content-type"]?.includes("json")
    const fields = isJson && raw ? JSON.parse(raw) : Object.fromEntries(new URLSearchParams(raw))
    const query = Object.fromEntries(url.searchParams)
    const request = { path: url.pathname, query, fields, headers: incoming.headers, at: performance.now() }
    requests.push(request)
    const [status, body = {}, headers] = await answer(request)
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
  })
  return { ...server, requests, to: (end) => requests.filter(({ path }) => path.endsWith(end)) }
}

/** Starts an auth plugin as an embedding host does. */
export async function startPlugin(plugin, directory, env, { parentID, ...more } = {}) {
  const logged = []
  const client = createOpencodeClient({
    baseUrl: "http://localhost",
    async fetch(request) {
      if (request.method !== "GET") logged.push(await request.text())
      return Response.json({ parentID })
    },
  })
  const logins = fileLogins(env, (message) => logged.push(message))
  const perks = { ...hostContext({ client, directory }, env, {}), config: await loadConfig({ directory, env }) }
  const hooks = await plugin({ client, directory, logins, perks, ...more })
  const begin = (answers, method = 0) => hooks.auth.methods[method].authorize(answers)
  return {
    hooks,
    logins,
    logged,
    begin,
    logIn: async (answers, method) => (await begin(answers, method)).callback(),
    options: () => hooks.auth.loader(() => logins.get(hooks.auth.provider)),
  }
}

/** A plugin in a throwaway home whose `auth` settings point at `server`. */
export async function setUp(plugin, server, auth, { env, ...more } = {}) {
  const sandbox = await createSandbox({ files: { "tfcode.json": { auth } }, env })
  sandbox.onDispose(server.close)
  const started = await startPlugin(plugin, sandbox.directory, sandbox.env, more)
  sandbox.onDispose(started.hooks.dispose)
  return { ...sandbox, ...started, server }
}

export const post = (body, headers) => ({
  method: "POST",
  headers: { "content-type": "application/json", ...headers },
  body: JSON.stringify(body),
})

// What the hub adds on OpenCode 2, beside a server with no plugin. The start runs from spawning a server until its plugins have
// loaded, and a turn is a prompt with one tool call to a server that is already running. Both are timed from outside, as the
// median difference between pairs. The adapter is timed inside OpenCode, by native plugins before and after it, while it
// shows each request to a plugin that changes nothing.
import { join } from "node:path"
import { PERKS } from "@agent-perks/config"
import { createSandbox, type OpenCode, type Sandbox, serve, startOpenCode } from "@agent-perks/testkit"
import { budget, elapsedMs, median, pairedCost, type Row } from "../../../bench/measure.ts"

const HUB = join(import.meta.dirname, "../../..")
const ALL_ON = {
  "tfcode.json": { perks: Object.fromEntries(PERKS.map((perk) => [perk, true])) },
  ".env": "API_KEY=kT9wQ2xLm4Zp7Rv1\n",
}

const ONLOOKER = `export const Onlooker = async () => {
  const send = fetch
  globalThis.fetch = (...args) => send(...args)
  return { "experimental.chat.messages.transform": async () => {}, "experimental.chat.system.transform": async () => {} }
}`

const probe = (id: string, sign: number): string => `export default {
  id: "${id}",
  async setup(ctx) {
    globalThis.spent = 0
    for (const hook of ["context", "model.request", "http.request"])
      await ctx.session.hook(hook, (event) => {
        globalThis.spent += ${sign} * performance.now()
        if (hook !== "http.request" || ${sign} < 0) return
        event.request.headers.set("x-spent", globalThis.spent)
        globalThis.spent = 0
      })
  },
}`

async function startMs(sandbox: Sandbox): Promise<number> {
  const began = performance.now()
  const { server } = await serve(sandbox)
  const ms = performance.now() - began
  await server.kill()
  return ms
}

async function turnMs(opencode: OpenCode): Promise<number> {
  const sessionID = await opencode.newSession({ title: "Timed" })
  opencode.model.script({ tool: "bash", args: { command: "true" } }, "Done")
  return elapsedMs(async () => {
    await opencode.api("POST", `/api/session/${sessionID}/prompt`, { text: "hello" })
    await opencode.api("POST", `/api/experimental/session/${sessionID}/wait`)
  })
}

async function adapterMs(): Promise<number> {
  const lines = Array.from({ length: 180 }, (_, index) => `const total${index} = items.reduce(add, 0) * rate${index}`)
  await using opencode = await startOpenCode({
    line: 2,
    config: { plugin: ["./before", HUB, "./after"] },
    files: {
      "~/.config/opencode/before/index.js": probe("before", -1),
      "~/.config/opencode/after/index.js": probe("after", 1),
      ".tfcode/plugins/onlooker.js": ONLOOKER,
      "cart.ts": lines.join("\n"),
    },
  })
  const sessionID = await opencode.newSession({ title: "Long" })
  const read = { tool: "read", args: { filePath: "cart.ts" } }
  while ((opencode.model.requests.at(-1)?.raw.length ?? 0) < 1_000_000)
    await opencode.prompt("Read on", [{ calls: [read, read] }, "Done"], { sessionID })
  const samples: number[] = []
  for (let round = 0; round < 21; round++) {
    const { requests } = await opencode.prompt("Go on", ["Done"], { sessionID })
    samples.push(Number(requests[0]?.headers["x-spent"]))
  }
  return median(samples)
}

export default async function opencode2(): Promise<Row[]> {
  await using bare = await createSandbox({ line: 2 })
  await using on = await createSandbox({ line: 2, plugins: [HUB], files: ALL_ON })
  const start = await pairedCost(15, { without: () => startMs(bare), with: () => startMs(on) })
  const [bareServer, server] = [await serve(bare), await serve(on)]
  const turn = await pairedCost(61, { without: () => turnMs(bareServer), with: () => turnMs(server) })
  return [
    budget("OpenCode 2: all perks on, start", start.ours, 100),
    budget("OpenCode 2: all perks on, a turn", turn.ours, 10),
    budget("OpenCode 2: the adapter, 1 MB of history", await adapterMs(), 2),
  ]
}

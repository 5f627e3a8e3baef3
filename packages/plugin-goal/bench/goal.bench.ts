// In the real OpenCode with a scripted model. A gap runs from a session's idle event, as a probe plugin notes it, to the
// stored creation time of the next prompt, less the cooldown; each figure is the median of one goal's gaps. The long
// session holds 2,000 messages. The peer has no cooldown, and goes on only while files change, so every turn changes one.
// A streamed delta is timed in this process, through the plugin's event hook, against one stat() as the cheapest I/O.

import { statSync } from "node:fs"
import type { Event, PluginInput } from "@agent-perks/core"
import { commandPart } from "@agent-perks/opencode"
import { createSandbox, type OpenCode, startOpenCode, waitFor } from "@agent-perks/testkit"
import { elapsedMs, median, type Row } from "../../../bench/measure.ts"
import { Goal } from "../src/index.ts"
import { OURS, PEER } from "./contenders.ts"

const TURNS = 7
const PROBE = `import { appendFileSync } from "node:fs"
export const Probe = async () => ({
  event: async ({ event }) => { if (event.type === "session.idle") appendFileSync(process.env.HOME + "/idles", Date.now() + "\\n") },
})`
const files = { "~/.config/opencode/plugins/probe.js": PROBE }
let written = 0

async function gap(opencode: OpenCode, flags: string, cooldownMs = 0, given?: string): Promise<number> {
  const sessionID = given ?? (await opencode.newSession())
  const began = Date.now()
  let turns = 0
  opencode.model.otherwise = ({ messages }) => {
    if (messages.at(-1)?.role === "tool") return "Wrote it."
    return ++turns > TURNS
      ? { delayMs: 600_000 }
      : { tool: "write", args: { filePath: opencode.path("notes"), content: String(written++) } }
  }
  await opencode.api("POST", `/session/${sessionID}/command`, { command: "goal", arguments: `Keep writing ${flags}` })
  await waitFor(() => turns > TURNS)
  await opencode.api("POST", `/session/${sessionID}/abort`)
  const idles = opencode.read("~/idles").trim().split("\n").map(Number)
  const prompts = (await opencode.messages(sessionID)).filter(
    ({ info }) => info.role === "user" && info.time.created >= began,
  )
  const gaps = prompts
    .slice(1)
    .map(({ info: { time } }) => time.created - Number(idles.findLast((at) => at <= time.created)) - cooldownMs)
  return median(gaps)
}

async function longSession(opencode: OpenCode): Promise<string> {
  const sessionID = await opencode.newSession({ title: "Long" })
  const post = (): Promise<unknown> =>
    opencode.api("POST", `/session/${sessionID}/message`, {
      noReply: true,
      parts: [{ type: "text", text: "An earlier message." }],
    })
  for (let batch = 0; batch < 100; batch++) await Promise.all(Array.from({ length: 20 }, post))
  return sessionID
}

async function deltaRow(): Promise<Row> {
  await using sandbox = await createSandbox()
  Object.assign(process.env, sandbox.env)
  const answer = async ({ url }: { url: string }): Promise<object> => ({ data: url.includes("/message") ? [] : {} })
  const { directory } = sandbox
  const hooks = await Goal({
    client: { _client: { get: answer } },
    directory,
    worktree: directory,
  } as unknown as PluginInput)
  const sessionID = "ses_bench"
  const message = { id: "m", sessionID, role: "user", agent: "build", model: { providerID: "p", modelID: "m" } }
  await hooks["chat.message"]?.({ sessionID }, { message, parts: [commandPart("goal", "Keep writing")] } as never)
  const emit = (type: string, properties: object): unknown => hooks.event?.({ event: { type, properties } as Event })
  await emit("session.status", { sessionID, status: { type: "busy" } })
  await emit("message.part.updated", { part: { id: "p", sessionID, type: "text", text: "", time: { start: 1 } } })

  async function nanoseconds(work: () => unknown): Promise<number> {
    const ms = await elapsedMs(async () => {
      for (let count = 0; count < 200_000; count++) await work()
    })
    return ms * 5
  }
  const ours = await nanoseconds(() =>
    emit("message.part.delta", { sessionID, partID: "p", field: "text", delta: "word " }),
  )
  const theirs = await nanoseconds(() => statSync(directory))
  await hooks.dispose?.()
  return { case: "Goal: a streamed delta while driving", peer: "one stat()", ours, theirs, unit: "ns" }
}

export default async function measure(): Promise<Row[]> {
  await using ours = await startOpenCode({ line: 1, plugins: [OURS.plugin], files })
  await using peer = await startOpenCode({ line: 1, plugins: [PEER.plugin], files })
  const cooled = await gap(ours, "--cooldown-ms 300", 300)
  const short = await gap(ours, "--cooldown-ms 0")
  const theirs = await gap(peer, "")
  const long = await gap(ours, "--cooldown-ms 0", 0, await longSession(ours))
  return [
    {
      case: "Goal: next prompt after a 300 ms cooldown",
      peer: "the 50 ms budget",
      ours: cooled,
      theirs: 50,
      unit: "ms",
      target: 1,
    },
    { case: "Goal: idle to next prompt, no cooldown", peer: PEER.name, ours: short, theirs, unit: "ms" },
    { case: "Goal: the same after 2,000 messages", peer: "a new session", ours: long, theirs: short, unit: "ms" },
    await deltaRow(),
  ]
}

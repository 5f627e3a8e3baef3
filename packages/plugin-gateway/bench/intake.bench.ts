// Needs Debian's `wrk` and `webhook` on the PATH, and Linux for the memory figure.
//
// `wrk -t1 -c64 -d2s` posts the Octokit example payload nearest to 10 KB, signed, with a new random delivery id each time.
// Ours is `perks-gateway start --intake-only`: it verifies, parses, filters, renders and flushes to the disk before each
// 202. One route has a prompt of five values; the other has none, and so stores the whole payload. The peer only verifies
// the signature, and has no command to run. The three take turns, and each rate is the median of three rounds. A round
// fails if any answer is an error, or if the store holds fewer new rows than there were answers.
//
// The store is then filled to 100,000 pending, if it is not there yet, and the process's memory is printed.
import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { freePort, waitFor } from "@agent-perks/testkit"
import { type Row, race } from "../../../bench/measure.ts"
import { gatewayProject, hex, SECRET } from "../src/gateway.fixture.ts"

const PROMPT = "Look at {repository.full_name} after {event_type} {action} by {sender.login}: {repository.description}"

/** After the signature, so that the peer verifies and then starts nothing. */
const NEVER = { match: { type: "value", value: "never", parameter: { source: "header", name: "X-GitHub-Event" } } }

function payload(): string {
  const events: { examples: object[] }[] = createRequire(import.meta.url)("@octokit/webhooks-examples")
  const distance = (body: string): number => Math.abs(body.length - 10_240)
  const bodies = events.flatMap(({ examples }) => examples.map((example) => JSON.stringify(example)))
  return bodies.reduce((best, body) => (distance(body) < distance(best) ? body : best))
}

const wrkScript = (body: string): string => `
local body = io.open("body.json"):read("*a")
wrk.headers["Content-Type"] = "application/json"
wrk.headers["X-GitHub-Event"] = "issues"
wrk.headers["X-Hub-Signature-256"] = "sha256=${hex(body)}"
wrk.headers["X-GitHub-Delivery"] = "@ID@"
local before, after
function init(args)
  math.randomseed(tonumber(args[1]))
  before, after = wrk.format("POST", nil, nil, body):match("^(.-)@ID@(.*)$")
end
function request()
  local r = math.random
  return before .. string.format("%08x-%04x-%04x-%04x-%012x", r(2^31), r(65535), r(65535), r(65535), r(2^46)) .. after
end`

export default async function intake(): Promise<Row[]> {
  const body = payload()
  const filters = [{ field: "sender.type", not_equals: "Bot" }]
  const routes = { values: { events: ["issues"], filters, prompt: PROMPT }, whole: { events: ["issues"], filters } }
  const match = {
    type: "payload-hmac-sha256",
    secret: SECRET,
    parameter: { source: "header", name: "X-Hub-Signature-256" },
  }
  const files = {
    "body.json": body,
    "load.lua": wrkScript(body),
    "hooks.json": [{ id: "verify", "trigger-rule": { and: [{ match }, NEVER] } }],
  }
  await using project = await gatewayProject({ routes, max_pending: 10_000_000 }, { files })
  const [gateway, store, port] = [await project.start("--intake-only"), await project.store(), await freePort()]
  project.spawn(["webhook", "-hooks", "hooks.json", "-ip", "127.0.0.1", "-port", String(port)])
  await waitFor(() => fetch(`http://127.0.0.1:${port}/`).catch(() => false))

  let seed = 0
  async function load(url: string, seconds = 2): Promise<{ rate: number; answers: number }> {
    const { stdout, stderr } = await project.spawn([
      "wrk",
      "-t1",
      "-c64",
      `-d${seconds}s`,
      "-s",
      "load.lua",
      url,
      "--",
      String(++seed),
    ]).exited
    const [answers = 0, rate = 0] = [/(\d+) requests in/, /Requests\/sec:\s+([\d.]+)/].map((line) =>
      Number(line.exec(stdout)?.[1]),
    )
    if (!rate || /Non-2xx|Socket errors/.test(stdout)) throw new Error(`wrk against ${url}:\n${stdout}${stderr}`)
    return { rate, answers }
  }
  const memory: [number, number][] = []
  async function ours(route: string, seconds?: number): Promise<number> {
    const before = store.countOpen()
    const { rate, answers } = await load(`${project.url}/webhooks/${route}`, seconds)
    const pending = store.countOpen()
    if (pending - before < answers) throw new Error(`${answers} answers, but only ${pending - before} new rows`)
    memory.push([pending, Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${gateway.pid}/status`, "utf8"))?.[1])])
    return rate
  }

  await ours("values", 1)
  const rates = await race(3, {
    values: () => ours("values"),
    peer: async () => (await load(`http://127.0.0.1:${port}/hooks/verify`)).rate,
    whole: () => ours("whole"),
  })
  while (store.countOpen() < 100_000) await ours("values")
  console.error(
    `Gateway memory: ${memory.map(([pending, kb]) => `${Math.round(kb / 1024)} MB at ${pending}`).join(", ")} pending`,
  )

  const row = { peer: "webhook, verify only", theirs: rates.peer, unit: "/s", target: 2 } as const
  return [
    { case: "Gateway: signed 10 KB webhooks, five values durable", ours: rates.values, ...row },
    { case: "Gateway: signed 10 KB webhooks, whole payload durable", ours: rates.whole, ...row },
  ]
}

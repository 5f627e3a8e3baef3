// Does memory stay flat? One OpenCode with every perk on, and a bare one, answer 4,000 turns in sessions of 10, none of
// which is deleted. Each prompt holds a new token, and some turns read a file of secrets. With the perks, each session
// also runs a goal and a loop and has a command blocked, and the gateway passes on a webhook. Every twentieth of the way,
// a plugin inside each host forces a collection and reads the heap.
//
// The heap does grow at first, by design: VibeGuard keeps 64 sessions, and Goal and Loops 100 runs each. So growth is the
// least-squares slope from turn 1,000 on. The figure is what the perks add to OpenCode's own growth.
// The heap wavers by a MiB or two as code is compiled and dropped, which in a run of 2,000 turns can be that much alone.
// Resident memory is printed and not judged: it rises in a bare OpenCode too.

import { createHmac, randomBytes } from "node:crypto"
import { join } from "node:path"
import { BUILTINS } from "@agent-perks/config"
import { freePort, listen, type Step, startOpenCode, waitFor } from "@agent-perks/testkit"
import { budget, type Row } from "../../../bench/measure.ts"

interface Sample {
  turns: number
  heap: number
  objects: number
  rss: number
  files: number
}

const TURNS = 4000
const SESSION_TURNS = 10
const FULL_AFTER = 1000
const ALLOWED_BYTES = 1000
const SECRET = "shared-with-the-sender"

const PROBE = `import { heapStats } from "bun:jsc"
import { readdirSync } from "node:fs"
export default async () => {
  async function fetch() {
    for (let round = 0; round < 3; round++) await Bun.sleep(300).then(() => Bun.gc(true))
    const { heapSize: heap, objectCount: objects } = heapStats()
    return Response.json({ heap, objects, rss: process.memoryUsage.rss(), files: readdirSync("/dev/fd").length })
  }
  Bun.serve({ hostname: "127.0.0.1", port: Number(process.env.PROBE_PORT), idleTimeout: 0, fetch })
  return {}
}`
const GUARD = { match: { tool: "bash", argsContains: "push" }, action: { type: "block", message: "No pushing." } }
const newToken = (): string => `ghp_${randomBytes(18).toString("hex")}`

async function soak(perksOn: boolean): Promise<Sample[]> {
  let outcomes = 0
  const alerts = await listen(async (request, response) => {
    if ((await Array.fromAsync(request)).join("").includes('"outcome":"done"')) outcomes++
    response.end()
  })
  const [probePort, port] = [await freePort(), await freePort()]
  await using opencode = await startOpenCode({
    line: 1,
    plugins: perksOn ? [join(import.meta.dirname, "../src/index.ts")] : [],
    env: { PROBE_PORT: String(probePort) },
    files: {
      "~/.config/opencode/plugin/probe.js": PROBE,
      "deploy.yaml": `token: ${newToken()}\n${"replicas: 3\n".repeat(100)}`,
      ".tfcode/plugin/careful/plugin.json": { name: "careful", hooks: { "tool.execute.before": [GUARD] } },
      "tfcode.json": {
        perks: Object.fromEntries(BUILTINS.map(({ perk }) => [perk, true])),
        loops: { definitions: { once: { steps: [{ name: "only", prompt: "Do it." }] } } },
        notifications: { desktop: false, terminal: false, sound: false, webhook: alerts.url },
        scheduler: { backend: "daemon" },
        gateway: { port, secret: SECRET, routes: { relay: { prompt: "Got {text}", deliver_only: true } } },
      },
    },
  })
  opencode.onDispose(alerts.close)

  async function toItsEnd(what: string, start: () => Promise<unknown>): Promise<void> {
    const before = outcomes
    await start()
    await waitFor(() => outcomes > before, `the ${what} to be done`)
  }

  async function webhook(): Promise<void> {
    const body = JSON.stringify({ text: newToken() })
    const headers = {
      "x-github-event": "issues",
      "x-hub-signature-256": `sha256=${createHmac("sha256", SECRET).update(body).digest("hex")}`,
    }
    await (await fetch(`http://127.0.0.1:${port}/webhooks/relay`, { method: "POST", headers, body })).text()
  }

  async function turn(sessionID: string, index: number): Promise<void> {
    const token = newToken()
    const text = `Deploy with ${token}`
    async function send(route: string, body: object, ...script: Step[]): Promise<void> {
      opencode.model.script(...script)
      await opencode.api("POST", `/session/${sessionID}/${route}`, body)
    }
    const say = (...script: Step[]): Promise<void> => send("message", { parts: [{ type: "text", text }] }, ...script)
    const drive = (command: string, args: string, ...script: Step[]): Promise<void> =>
      toItsEnd(command, () => send("command", { command, arguments: args }, ...script))

    if (perksOn && index === 2) await drive("goal", `${text} --check true`, "[goal:complete]")
    else if (perksOn && index === 5) await drive("loop", `once ${text}`, { tool: "loop_done" })
    else if (index === 7) await say({ tool: "bash", args: { command: "echo push" } })
    else if (index % 4 === 0) await say({ tool: "read", args: { filePath: "deploy.yaml" } })
    else await say()

    const sent = opencode.model.requests.splice(0)
    opencode.events.length = 0
    if (sent.length === 0) throw new Error("A turn did not reach the model.")
    if (sent.some(({ raw }) => raw.includes(token)) === perksOn) throw new Error("VibeGuard is not as it was set.")
  }

  const samples: Sample[] = []
  for (let turns = SESSION_TURNS; turns <= TURNS; turns += SESSION_TURNS) {
    const sessionID = await opencode.newSession()
    for (let index = 0; index < SESSION_TURNS; index++) await turn(sessionID, index)
    if (perksOn) await toItsEnd("delivery", webhook)
    if (turns % (TURNS / 20) !== 0) continue
    const sample = { turns, ...((await (await fetch(`http://127.0.0.1:${probePort}`)).json()) as object) } as Sample
    samples.push(sample)
    const mib = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`
    console.log(
      `${perksOn ? "perks" : "bare "}  ${turns} turns  heap ${mib(sample.heap)}  ${sample.objects} objects  resident ${mib(sample.rss)}  ${sample.files} open files`,
    )
  }
  return samples
}

function bytesPerTurn(samples: Sample[]): number {
  const warm = samples.filter(({ turns }) => turns >= FULL_AFTER)
  const sum = (of: (sample: Sample) => number): number => warm.reduce((total, sample) => total + of(sample), 0)
  const middle = sum(({ turns }) => turns) / warm.length
  return Math.round(sum(({ turns, heap }) => (turns - middle) * heap) / sum(({ turns }) => (turns - middle) ** 2))
}

export default async function heap(): Promise<Row[]> {
  const [perks, bare] = (await Promise.all([soak(true), soak(false)])).map(bytesPerTurn) as [number, number]
  console.log(`The heap grows by ${perks} bytes a turn with every perk on, and by ${bare} with none.`)
  const added = Math.max(0, perks - Math.max(bare, 0))
  return [{ ...budget("All perks on, the heap's growth in a turn", added, ALLOWED_BYTES), unit: "bytes" }]
}

// Both plugins are started through their package entries on the same config file, with all six recognizers; ours has
// its credential rules on as well, and secrets in the environment and a .env file to look for. Each figure is the median
// of rounds in which the two take turns. Every round has a new instance and freshly parsed strings; starting is not timed.
//
// The four corpora are real, from node_modules, each as 20 tool results of 50 KB. The access log is generated.
// For the very first scan, each round is a new process, so the engine has compiled nothing yet.
// In the conversation, ours also passes each request through the fetch guard, to a `fetch` that sends nothing.
// The last rows compare ours with itself: ten times the input may cost at most fifteen times as much.
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { Plugin } from "@agent-perks/core"
import { elapsedMs, median, type Row, race } from "../../../bench/measure.ts"
import { VibeGuard } from "../src/index.ts"
import { CORPORA, conversation, cut, firstScan, MB, newSession, start, times } from "./first-scan.ts"

const PEER = "opencode-vibeguard"
const directory = mkdtempSync(join(tmpdir(), "perks-bench-"))

const address = (n: number): string => `${11 + (n % 97)}.${(n >> 16) + 1}.${(n >> 8) & 255}.${n & 255}`

function accessLog(): string {
  const line = (n: number): string =>
    `${address((n * 7919) % 2000)} - - [02/Jan/2027:10:${10 + (n % 50)}:07 +0000] "GET /items/${n} HTTP/1.1" 200 ${n % 9000} "-" "curl/8.5.0"\n`
  return times(12_000, line).join("").slice(0, MB)
}

/** The median of the last 20 of 200 turns. */
async function lateTurn(plugin: Plugin, outputs: string[]): Promise<number> {
  const hooks = await start(plugin, directory)
  const sessionID = newSession()
  const samples: number[] = []
  for (let turn = 1; turn <= outputs.length; turn++) {
    const request = conversation(sessionID, outputs.slice(0, turn))
    let ms = await elapsedMs(() => hooks["experimental.chat.messages.transform"]?.({}, request as never))
    if (hooks["chat.headers"]) {
      const messages = request.messages.flatMap(({ parts }, n) => [
        {
          role: "assistant",
          tool_calls: [
            {
              id: `call_${n}`,
              type: "function",
              function: { name: "read", arguments: `{"filePath":"src/file-${n}.ts"}` },
            },
          ],
        },
        { role: "tool", tool_call_id: `call_${n}`, content: parts[0]?.state.output },
      ])
      const init = { method: "POST", headers: {}, body: JSON.stringify({ model: "m", messages }) }
      ms += await elapsedMs(async () => {
        await hooks["chat.headers"]?.({ sessionID } as never, init)
        if (!(await fetch("http://127.0.0.1:9/v1/chat/completions", init)).ok) throw new Error("The guard refused")
      })
    }
    samples.push(ms)
  }
  await hooks.dispose?.()
  return median(samples.slice(-20))
}

function coldScan(plugin: Plugin): number {
  const entry = plugin === VibeGuard ? ["../src/index.ts", "VibeGuard"] : [PEER, "VibeGuardPrivacy"]
  const program = join(import.meta.dirname, "first-scan.ts")
  return Number(execFileSync(process.execPath, [program, ...entry, directory], { encoding: "utf8", env: process.env }))
}

export default async function redact(): Promise<Row[]> {
  const noise = (): string => crypto.randomUUID().replaceAll("-", "")
  for (const name of ["HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]) process.env[name] = directory
  process.env.DEPLOY_TOKEN = noise()
  writeFileSync(join(directory, ".env"), `DB_PASSWORD=${noise()}\nAPI_KEY=${noise()}\n`)
  globalThis.fetch = (async () => new Response()) as unknown as typeof fetch
  const peer: Plugin = (await import(PEER)).VibeGuardPrivacy
  const source = CORPORA["TypeScript (zod and effect)"]()
  const keywords = times(10_000, (n) => `${n % 2 ? "project-" : ""}${noise().slice(0, 6 + (n % 9))}`).map((value) => ({
    value,
    category: "NAME",
  }))

  const rows: Row[] = []
  async function versus(
    name: string,
    target: number,
    rounds: number,
    measure: (plugin: Plugin) => Promise<number>,
  ): Promise<void> {
    const result = await race(rounds, { ours: () => measure(VibeGuard), theirs: () => measure(peer) })
    rows.push({ case: name, peer: PEER, unit: "ms", target, ...result })
  }
  for (const [name, read] of Object.entries(CORPORA)) {
    const outputs = cut(read(), 20)
    await versus(`First scan of 1 MB of ${name}`, 2, 31, (plugin) => firstScan(plugin, directory, outputs))
  }
  await versus("The very first scan in a process, 1 MB of TypeScript", 1, 9, async (plugin) => coldScan(plugin))
  await versus("1 MB access log", 30, 7, (plugin) => firstScan(plugin, directory, [accessLog()]))
  await versus("Turn 200 of a 1 MB history, hooks and wire", 5, 3, (plugin) => lateTurn(plugin, cut(source, 200)))
  await versus("1 MB of source, 10,000 keywords", 40, 5, (plugin) =>
    firstScan(plugin, directory, cut(source, 20), keywords),
  )

  const awkward: Record<string, (share: number) => string> = {
    "1 MB of hex": (share) => times((share * MB) / 32, noise).join(""),
    "1 MB of digits": (share) => "1381234567".repeat((share * MB) / 10),
    "1 MB of dots": (share) => ".".repeat(share * MB),
    "1 MB of one letter": (share) => "a".repeat(share * MB),
    "100,000 distinct matches": (share) => times(share * 100_000, address).join("\n"),
  }
  for (const [name, make] of Object.entries(awkward)) {
    const [large, small] = [make(1), make(0.1)]
    const { ours, tenth } = await race(5, {
      ours: () => firstScan(VibeGuard, directory, [large]),
      tenth: () => firstScan(VibeGuard, directory, [small]),
    })
    rows.push({ case: name, peer: "15 times a tenth of it", unit: "ms", target: 1, ours, theirs: 15 * tenth })
  }
  rmSync(directory, { recursive: true })
  return rows
}

// What the hub adds to a whole `opencode run` that has no plugin: one turn with one tool call. The whole cost is timed from
// outside, as the median difference between paired runs. Its parts are timed from inside OpenCode, where they vary less.
// Start-up is the hub's import, its start and its `config` hook. The turn is every other hook, waits included, and the
// time that a request spends in VibeGuard's `fetch` guard. The commands are whole processes.
import { PERKS } from "@agent-perks/config"
import { createSandbox, type Sandbox } from "@agent-perks/testkit"
import { elapsedMs, median, pairedCost, type Row, race } from "../../../bench/measure.ts"

const STOPWATCH = `
export default async (input) => {
  const spent = { start: 0, turn: 0 }
  let entered
  const send = fetch
  globalThis.fetch = Object.assign((...args) => {
    if (entered) spent.turn += performance.now() - entered
    entered = undefined
    return send(...args)
  }, send)

  const began = performance.now()
  const hooks = {}
  const hub = await import(${JSON.stringify(import.meta.resolve("../src/index.ts"))})
  for (const plugin of Object.values(hub)) Object.assign(hooks, await plugin(input))
  spent.start += performance.now() - began

  const guarded = fetch
  globalThis.fetch = Object.assign((...args) => {
    entered = performance.now()
    return guarded(...args)
  }, guarded)
  // OpenCode calls tool.definition for all tools at once, and time that they share counts once.
  let [inFlight, since] = [0, 0]
  for (const [name, hook] of Object.entries(hooks)) {
    if (typeof hook !== "function") continue
    hooks[name] = async (...args) => {
      if (inFlight++ === 0) since = performance.now()
      const result = hook(...args)
      // OpenCode does not wait for a listener.
      if (name !== "event") await result
      if (--inFlight === 0) spent[name === "config" ? "start" : "turn"] += performance.now() - since
    }
  }
  return { ...hooks, dispose: async () => { await hooks.dispose(); console.error("spent", JSON.stringify(spent)) } }
}`

const BIN = new URL("../src/bin.ts", import.meta.url).pathname

const HUB = new URL("../src/index.ts", import.meta.url).pathname
const ALL_ON = { perks: Object.fromEntries(PERKS.map((perk) => [perk, true])) }
const PAIRS = 21

function withHub(settings: object, plugin = "./stopwatch.js"): Promise<Sandbox> {
  const files = {
    "~/.config/opencode/stopwatch.js": STOPWATCH,
    "tfcode.json": settings,
    ".env": "API_KEY=kT9wQ2xLm4Zp7Rv1\n",
  }
  return createSandbox({ line: 1, config: { plugin: [plugin] }, files })
}

async function run(sandbox: Sandbox): Promise<string> {
  sandbox.model.script({ tool: "bash", args: { command: "true" } }, "Done")
  const { exitCode, stderr } = await sandbox.opencode("run", "hello")
  if (exitCode !== 0 || /did not start|failed to/.test(stderr)) throw new Error(stderr)
  return stderr
}

async function wholeCost(bare: Sandbox, settings: object): Promise<Pick<Row, "ours" | "theirs">> {
  await using on = await withHub(settings, HUB)
  const timed = (sandbox: Sandbox) => () => elapsedMs(() => run(sandbox))
  return await pairedCost(PAIRS, { without: timed(bare), with: timed(on) })
}

export default async function hub(): Promise<Row[]> {
  await using bare = await createSandbox({ line: 1 })
  await using off = await withHub({})
  await using on = await withHub(ALL_ON)
  const spentIn = async (sandbox: Sandbox): Promise<{ start: number; turn: number }> =>
    JSON.parse(/spent (\{.*\})/.exec(await run(sandbox))?.[1] ?? "")
  const command = (word: string) => () => elapsedMs(() => on.spawn([process.execPath, BIN, word]).exited)

  const turns: number[] = []
  const times = await race(9, {
    bare: () => elapsedMs(() => run(bare)),
    off: () => spentIn(off).then(({ start, turn }) => start + turn),
    async start() {
      const { start, turn } = await spentIn(on)
      turns.push(turn)
      return start
    },
    help: command("--help"),
    list: command("list"),
  })
  const row = (name: string, ours: number, target: number): Row => ({
    case: name,
    peer: "opencode run",
    ours,
    theirs: times.bare,
    unit: "ms",
    target,
  })
  return [
    { ...row("All perks on, whole process", 0, 20), ...(await wholeCost(bare, ALL_ON)) },
    {
      ...row("All but the sandbox, whole process", 0, 20),
      ...(await wholeCost(bare, { perks: { ...ALL_ON.perks, sandbox: false } })),
    },
    row("The hub, nothing on", times.off, 50),
    row("All perks on, start-up", times.start, 20),
    row("All perks on, first turn", median(turns), 20),
    row("perks --help", times.help, 10),
    row("perks list", times.list, 10),
  ]
}

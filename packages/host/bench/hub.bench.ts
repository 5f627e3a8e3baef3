import { createSandbox } from "@agent-perks/testkit"
import { elapsedMs, median, type Row, race } from "../../../bench/measure.ts"

// A whole run varies by more than the hub costs, so the hub is timed from inside OpenCode: its import, its start and
// every call of its hooks.
const STOPWATCH = `
export default async (input) => {
  let spent = 0
  const timed = (work) => async (...args) => {
    const start = performance.now()
    const result = work(...args)
    spent += performance.now() - start
    return result
  }
  const start = performance.now()
  const hooks = {}
  for (const plugin of Object.values(await import(${JSON.stringify(import.meta.resolve("../src/index.ts"))}))) Object.assign(hooks, await plugin(input))
  spent += performance.now() - start
  for (const [name, hook] of Object.entries(hooks)) if (typeof hook === "function") hooks[name] = timed(hook)
  return { ...hooks, dispose: async () => { await hooks.dispose(); console.error("spent", spent) } }
}`

export default async function hub(): Promise<Row[]> {
  await using sandbox = await createSandbox({
    config: { plugin: ["./stopwatch.js"] },
    files: { "~/.config/opencode/stopwatch.js": STOPWATCH },
  })
  await using bare = await createSandbox()
  const inside: number[] = []
  const { without } = await race(9, {
    without: () => elapsedMs(() => bare.opencode("run", "hello")),
    with: () =>
      elapsedMs(async () =>
        inside.push(Number(/spent (\S+)/.exec((await sandbox.opencode("run", "hello")).stderr)?.[1])),
      ),
  })
  return [
    {
      case: "The hub, nothing on",
      peer: "opencode run",
      ours: median(inside),
      theirs: without,
      unit: "ms",
      target: 50,
    },
  ]
}

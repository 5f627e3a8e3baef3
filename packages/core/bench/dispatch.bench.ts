import { createHooks } from "hookable"
import { AsyncSeriesHook } from "tapable"
import { elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { createDispatcher } from "../src/dispatcher.ts"

type Handler = (input: unknown, output: { args: { count: number } }) => Promise<void>

const CALLS = 5000
const input = { tool: "bash", sessionID: "s", callID: "c" }

/** Compiled one by one, as separate plugins are: closures of one function would let the engine inline them all. */
const handlers = (count: number, pause: string): Handler[] =>
  Array.from({ length: count }, (_, index) =>
    new Function(`return async (_, output) => { ${pause}; output.args.count += ${index + 1} }`)(),
  )

async function compare(name: string, all: Handler[], targets: boolean): Promise<Row[]> {
  const dispatcher = createDispatcher(
    all.map((handler, index) => ({ name: `p${index}`, hooks: { "tool.execute.before": handler } })),
  )
  const hookable = createHooks<{ before: Handler }>()
  const tapable = new AsyncSeriesHook<Parameters<Handler>>(["input", "output"])
  for (const handler of all) {
    hookable.hook("before", handler)
    tapable.tapPromise("p", handler)
  }

  const nanoseconds = (call: (output: Parameters<Handler>[1]) => unknown) => async (): Promise<number> => {
    const output = { args: { count: 0 } }
    const ms = await elapsedMs(async () => {
      for (let index = 0; index < CALLS; index++) await call(output)
    })
    if (output.args.count !== (CALLS * all.length * (all.length + 1)) / 2) throw new Error("A handler was skipped")
    return (ms * 1e6) / CALLS
  }
  const times = await race(41, {
    ours: nanoseconds((output) => dispatcher.trigger("tool.execute.before", input, output)),
    hookable: nanoseconds((output) => hookable.callHook("before", input, output)),
    tapable: nanoseconds((output) => tapable.promise(input, output)),
  })
  const row = (peer: "hookable" | "tapable", target: number): Row => ({
    case: name,
    peer,
    ours: times.ours,
    theirs: times[peer],
    unit: "ns",
    target: targets ? target : undefined,
  })
  return [row("hookable", 2), row("tapable", 1)]
}

export default async function dispatch(): Promise<Row[]> {
  return [
    ...(await compare("Dispatch, 10 async handlers", handlers(10, ""), true)),
    ...(await compare("Dispatch, 50 async handlers", handlers(50, ""), true)),
    ...(await compare("Dispatch, 10 handlers that each await", handlers(10, "await null"), false)),
  ]
}

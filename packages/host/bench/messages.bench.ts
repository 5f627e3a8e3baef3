// 50 message plugins are loaded from disk through createHost. Each has both transforms and a listener for every event.
// One message is `messages.handle` with an agent that answers at once: 100 transforms and 250 listener calls. The figure
// is the median of 31 rounds of 500 messages, against the budget of a tenth of a millisecond.
import { createSandbox } from "@agent-perks/testkit"
import { elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { createHost } from "../src/embed.ts"

const PLUGINS = 50
const MESSAGES = 500

const source = (index: number, prefix: string, pause: string): string => `
let heard = 0
exports.activate = (ctx) => ctx.on("*", () => { heard++ })
exports.hooks = {
  ${prefix} transformIncoming(text) { ${pause}; return text + "i" },
  ${prefix} transformOutgoing(text) { ${pause}; return { text: text + "o", metadata: { heard${index}: heard } } },
}`

async function measure(name: string, prefix: string, pause: string, length: number): Promise<Row> {
  const files = Array.from({ length: PLUGINS }, (_, n) => [
    `~/.tinyagi/plugins/p${n}/index.js`,
    source(n, prefix, pause),
  ])
  await using sandbox = await createSandbox({ files: Object.fromEntries(files) })
  const host = await createHost({ directory: sandbox.directory, env: sandbox.env })
  const incoming = { channel: "bench", sender: "bench", message: "x".repeat(length) }
  async function send(): Promise<void> {
    for (let index = 0; index < MESSAGES; index++) {
      const { text } = await host.messages.handle(incoming, (sent) => sent)
      if (text.length !== length + 2 * PLUGINS) throw new Error("A transform was skipped")
    }
  }
  const { ours } = await race(31, { ours: async () => ((await elapsedMs(send)) * 1000) / MESSAGES })
  await host.dispose()
  return { case: `A message through 50 ${name}`, peer: "the budget", ours, theirs: 100, unit: "µs", target: 1 }
}

export default async function messages(): Promise<Row[]> {
  return [
    await measure("sync plugins", "", "", 100),
    await measure("sync plugins, 1 MB", "", "", 1_000_000),
    await measure("async plugins", "async", "", 100),
    await measure("plugins that each await", "async", "await null", 100),
  ]
}

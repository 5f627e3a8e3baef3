// The timing of one first scan. Run as a program, with a plugin's module, its export's name and a folder, it prints the
// milliseconds of the very first scan in a process.
import { globSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Hooks, Plugin, PluginInput } from "@agent-perks/core"
import { elapsedMs } from "../../../bench/measure.ts"

export const MB = 1_000_000
const BUILTIN = ["email", "china_phone", "china_id", "uuid", "ipv4", "mac"]
const modules = join(import.meta.dirname, "../../../node_modules")

export const newSession = (): string => `ses_${crypto.randomUUID()}`
export const times = (count: number, make: (n: number) => string): string[] =>
  Array.from({ length: count }, (_, n) => make(n))
export const cut = (text: string, pieces: number): string[] =>
  times(pieces, (n) => text.slice((n * text.length) / pieces, ((n + 1) * text.length) / pieces))

function read(pattern: string, length: number): string {
  const text = globSync(pattern, { cwd: modules })
    .filter((file) => !/tests|locales/.test(file))
    .sort()
    .map((file) => readFileSync(join(modules, file), "utf8"))
    .join("\n")
  if (text.length < length) throw new Error(`node_modules/${pattern} has fewer than ${length} characters`)
  return text.slice(0, length)
}

/** Four unlike kinds of real text, 1 MB of each. */
export const CORPORA = {
  "TypeScript (zod and effect)": () => read("zod/src/**/*.ts", MB / 2) + read("effect/src/**/*.ts", MB / 2),
  "declarations (@types/node)": () => read("@types/node/*.d.ts", MB),
  "a web server's JavaScript (fastify and its tests)": () => read("fastify/{lib,test}/**/*.js", MB),
  "Markdown (Bun's manual)": () => read("bun-types/docs/**/*.mdx", MB),
} as const

export async function start(plugin: Plugin, directory: string, keywords: object[] = []): Promise<Hooks> {
  writeFileSync(
    join(directory, "vibeguard.config.json"),
    JSON.stringify({ enabled: true, patterns: { builtin: BUILTIN, keywords } }),
  )
  const nothing = async (): Promise<object> => ({})
  const client = { app: { log: nothing }, session: { get: nothing, messages: nothing } }
  return plugin({ directory, worktree: directory, client } as unknown as PluginInput)
}

export function conversation(
  sessionID: string,
  outputs: string[],
): { messages: { parts: { state: { output: string } }[] }[] } {
  const messages = outputs.map((output, n) => ({
    info: { sessionID, role: "assistant" },
    parts: [
      { type: "tool", tool: "read", state: { status: "completed", input: { filePath: `src/file-${n}.ts` }, output } },
    ],
  }))
  return JSON.parse(JSON.stringify({ messages }))
}

export async function firstScan(
  plugin: Plugin,
  directory: string,
  outputs: string[],
  keywords?: object[],
): Promise<number> {
  const hooks = await start(plugin, directory, keywords)
  const request = conversation(newSession(), outputs)
  const ms = await elapsedMs(() => hooks["experimental.chat.messages.transform"]?.({}, request as never))
  await hooks.dispose?.()
  return ms
}

if (import.meta.main) {
  const [module = "", name = "", directory = ""] = process.argv.slice(2)
  const outputs = cut(CORPORA["TypeScript (zod and effect)"](), 20)
  console.log(await firstScan((await import(module))[name], directory, outputs))
}

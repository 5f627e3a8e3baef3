// Runs published plugins in one OpenCode, and prints what each adds as JSON. `published-plugins.ts` starts this.

import { delimiter, join } from "node:path"
import { text as readBody } from "node:stream/consumers"
import { messageOf } from "@agent-perks/system"
import { createSandbox, listen, OPENCODE_LINE, type OpenCode, serve } from "@agent-perks/testkit"
import type { Case } from "./case.ts"
import { CASES } from "./cases.ts"
import { OFFLINE } from "./isolate.ts"

export type Aspect = "tools" | "prompt" | "commands" | "agents" | "rest" | "use"
export type Observation = Record<Aspect, string[]>

/** All that was seen with a plugin, and the part of it that was not seen without. */
export type Result = Record<"all" | "added", Partial<Observation>>

const CHECKOUT = join(import.meta.dirname, "../../../..")

const [installed = "", ...names] = process.argv.slice(2)
const received: string[] = []
const service = await listen(async (request, response) => {
  received.push(await readBody(request))
  if (request.url?.endsWith("/chat/completions")) {
    const choices = [{ index: 0, delta: { content: "From the local model" }, finish_reason: "stop" }]
    response.writeHead(200, { "content-type": "text/event-stream" })
    return void response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`)
  }
  const profile = { static: ["Likes short answers"], dynamic: [] }
  response.writeHead(200, { "content-type": "application/json" })
  const rules = [
    { key: "typescript:S3776", name: "Keep it simple", severity: "CRITICAL", type: "CODE_SMELL", tags: [] },
  ]
  const memory = { id: "m", profile, results: [], memories: [] }
  response.end(JSON.stringify({ data: [{ id: "local-llama" }], ...memory, status: "UP", valid: true, rules }))
})
const around = { installed, service: { url: service.url, received } }

async function listed(opencode: OpenCode, what: "command" | "agent"): Promise<string[]> {
  type Item = { id?: string; name: string; mode?: string; hidden?: boolean; description?: string }
  const items =
    OPENCODE_LINE === 1
      ? await opencode.api<Item[]>("GET", `/${what}`)
      : (await opencode.api<{ data: Item[] }>("GET", `/api/${what}`)).data
  return items
    .filter(({ hidden }) => !hidden)
    .map(({ id, name, mode = "", description = "" }) => `${id ?? name} ${mode}: ${description}`)
}

/** Every value in a part of a request, with its path, and a line at a time. */
function leaves(path: string, value: unknown): string[] {
  // OpenCode 2 leaves out the name of the schema's dialect and adds `strict`, with its own tools too.
  if (value === undefined || path.endsWith(".$schema") || (path.endsWith(".strict") && value === false)) return []
  if (typeof value === "object" && value && Object.keys(value).length > 0)
    return Object.entries(value).flatMap(([key, inner]) => leaves(`${path}.${key}`, inner))
  return (typeof value === "string" ? value : JSON.stringify(value)).split("\n").map((line) => `${path}: ${line}`)
}

async function observe(name: string | undefined, { setup, use }: Omit<Case, "version">): Promise<Observation> {
  const given = setup?.(around)
  const plugins = [...(OPENCODE_LINE === 2 ? [CHECKOUT] : []), ...(name ? [join(installed, "node_modules", name)] : [])]
  await using sandbox = await createSandbox({ ...given, plugins, env: { ...OFFLINE, ...given?.env } })
  sandbox.env.PATH = [sandbox.path("~/bin"), sandbox.env.PATH].join(delimiter)
  const opencode = await serve(sandbox)
  const plain = (text: string): string =>
    text.replaceAll(join(sandbox.home, ".."), "").replace(/\b(ses|msg)_\w+/g, "$1")
  const { requests, error } = await opencode.prompt("Hello")
  const [{ tools = {}, system = "", messages = [], body = {} } = {}] = requests
  const seen = {
    // OpenCode 2 spells a dot in a tool's name as an underscore.
    tools: Object.values(tools).flatMap(({ name, ...definition }) => leaves(name.replaceAll(".", "_"), definition)),
    rest: leaves("body", { ...body, messages: undefined, tools: undefined }),
    prompt: [system, ...messages.map(({ text }) => text), error ?? ""].flatMap((text) => text.split("\n")),
    commands: await listed(opencode, "command"),
    agents: await listed(opencode, "agent"),
    use: [JSON.stringify(await use(opencode, around).catch((failure) => `failed: ${messageOf(failure)}`))],
  }
  return Object.fromEntries(
    Object.entries(seen).map(([aspect, lines]) => [aspect, lines.map((line) => plain(line).trim()).filter(Boolean)]),
  ) as Observation
}

const use = async (): Promise<null> => null
const plainControl = await observe(undefined, { use })
for (const name of names) {
  const given = CASES[name] as Case
  const bare = given.ownControl ? await observe(undefined, { ...given, use }) : plainControl
  const all = await observe(name, given).catch((error) => ({ use: [`failed: ${messageOf(error)}`] }))
  const added = Object.entries(all).map(([aspect, lines]) => [
    aspect,
    [...new Set(lines)].filter((line) => !bare[aspect as Aspect].includes(line)).sort(),
  ])
  await Bun.write(Bun.stdout, `${JSON.stringify([name, { all, added: Object.fromEntries(added) }])}\n`)
}
await service.close()

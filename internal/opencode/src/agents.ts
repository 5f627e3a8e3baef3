import type { Message } from "@opencode-ai/sdk"
import type { PermissionRule } from "./permissions.ts"
import type { Api } from "./types.ts"

export interface ModelRef {
  providerID: string
  modelID: string
}

/** Who answers a prompt. A prompt that is sent without them falls back to OpenCode's default agent. */
export interface AgentSelection {
  agent: string
  model: ModelRef
  variant?: string
}

export function selectionOf(message: Message): AgentSelection {
  const source = (message.role === "user" ? message.model : message) as ModelRef & { variant?: string }
  return {
    agent: message.role === "user" ? message.agent : message.mode,
    model: { providerID: source.providerID, modelID: source.modelID },
    variant: source.variant,
  }
}

export const modelName = ({ providerID, modelID }: ModelRef): string => `${providerID}/${modelID}`

/** Reads `provider/model`. The model's own name may hold more slashes. */
export function parseModel(name: string): ModelRef {
  const [, providerID, modelID] = /^([^/]+)\/(.+)$/.exec(name) ?? []
  if (!providerID || !modelID) throw new Error(`"${name}" is not a model name. Write it as provider/model.`)
  return { providerID, modelID }
}

export interface AgentInfo {
  name: string
  hidden?: boolean
  model?: ModelRef
  variant?: string | null
  permission: PermissionRule[]
  /** On OpenCode 2, the rules that `config` hooks have set. They can only tighten `permission`, and are no part of it. */
  pluginRules?: PermissionRule[]
}

/** The one of `known` that has this name, or else an error that lists them. */
export function pickKnown<Item extends { name: string; hidden?: boolean }>(
  what: string,
  name: string,
  known: Item[],
): Item {
  const found = known.find((item) => item.name === name)
  if (found) return found
  const names = known.filter(({ hidden }) => !hidden).map((item) => item.name)
  const more = names.length > 40 ? `, and ${names.length - 40} more` : ""
  throw new Error(`Unknown ${what} "${name}". Known: ${names.slice(0, 40).join(", ") || "none"}${more}.`)
}

export async function findAgent(api: Pick<Api, "agents">, name: string): Promise<AgentInfo> {
  return pickKnown("agent", name, await api.agents())
}

export async function findModel(api: Pick<Api, "models">, name: string): Promise<ModelRef> {
  const model = parseModel(name)
  const all = await api.models()
  const sameProvider = all.filter((known) => known.startsWith(`${model.providerID}/`))
  pickKnown(
    "model",
    name,
    (sameProvider.length > 0 ? sameProvider : all).map((known) => ({ name: known })),
  )
  return model
}

/** Agents that OpenCode has without any config. It calls the model as `title` and `compaction` for its own purposes. */
export const AGENTS = { title: "title", compaction: "compaction", plan: "plan", explore: "explore" } as const

/** The hook for the system prompt is not told which agent asks, so a title's request is known by its first words. */
export const isTitlePrompt = (system: string[]): boolean =>
  /^You (are a title generator|name conversations)/.test(system[0] ?? "")

/** Adds text to the system prompt. OpenCode sends each entry of `system` as a message, and some providers refuse a second one. */
export function appendToSystem(system: string[], text: string): void {
  system.push([system.pop(), text].filter(Boolean).join("\n\n"))
}

/** Whether a session still has the title that OpenCode gives each new one. */
export const isDefaultTitle = (title: string): boolean => title.startsWith("New session - ")

/** Dollars for a million tokens. */
export interface Price {
  input?: number
  output?: number
}

export const hasPrice = (price: Price | undefined): boolean => Boolean(price?.input || price?.output)

/** What a request is for. Only OpenCode 2's adapter says so itself. */
export const kindOf = ({ agent, kind }: { agent: string; kind?: string }): string =>
  kind ?? (agent === AGENTS.title ? "title" : "primary")

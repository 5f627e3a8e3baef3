import type { Message } from "@opencode-ai/sdk"

export interface ModelRef {
  providerID: string
  modelID: string
}

/** Who answers a prompt. One that is sent without these falls back to OpenCode's default agent. */
export interface Voice {
  agent: string
  model: ModelRef
  variant?: string
}

export function voiceOf(message: Message): Voice {
  const source = (message.role === "user" ? message.model : message) as ModelRef & { variant?: string }
  return {
    agent: message.role === "user" ? message.agent : message.mode,
    model: { providerID: source.providerID, modelID: source.modelID },
    variant: source.variant,
  }
}

/** Reads `provider/model`. The model's own name may hold more slashes. */
export function parseModel(name: string): ModelRef {
  const [, providerID, modelID] = /^([^/]+)\/(.+)$/.exec(name) ?? []
  if (!providerID || !modelID) throw new Error(`"${name}" is no model name. Write it as provider/model.`)
  return { providerID, modelID }
}

export interface PermissionRule {
  permission: string
  pattern: string
  action: "allow" | "ask" | "deny"
}

export interface AgentInfo {
  name: string
  hidden?: boolean
  model?: ModelRef
  variant?: string | null
  permission: PermissionRule[]
}

/** Answers a GET of one of the host's routes. */
export type HostGet = (path: string) => Promise<unknown>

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

export async function findAgent(get: HostGet, name: string): Promise<AgentInfo> {
  return pickKnown("agent", name, (await get("/agent")) as AgentInfo[])
}

export async function findModel(get: HostGet, name: string): Promise<ModelRef> {
  const model = parseModel(name)
  const { providers } = (await get("/config/providers")) as { providers: { id: string; models: object }[] }
  const same = providers.filter(({ id }) => id === model.providerID)
  const known = (same.length > 0 ? same : providers).flatMap(({ id, models }) =>
    Object.keys(models).map((modelID) => ({ name: `${id}/${modelID}` })),
  )
  pickKnown("model", name, known)
  return model
}

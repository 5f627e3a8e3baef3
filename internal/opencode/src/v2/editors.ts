// What OpenCode 2.2.5 hands to the `transform` of each of its lists.

import type { JsonObject } from "@agent-perks/system"
import type { HostAgent, HostModelInfo, HostTool, ListedTool } from "./host.ts"

export interface HostSkill {
  id: string
  name: string
  description?: string
  content: string
  path: string
}

interface Table<Item> {
  get(id: string): Item | undefined
  remove(id: string): void
}

export interface ToolEditor extends Table<ListedTool> {
  list(): readonly ListedTool[]
  add(tool: HostTool): void
}

/** `update` creates what is missing. */
export interface AgentEditor extends Table<HostAgent> {
  list(): HostAgent[]
  default(id: string): void
  update(id: string, edit: (agent: HostAgent) => void): void
}

export interface ProviderEditor {
  list(): { provider: { id: string } }[]
  update(id: string, edit: (provider: { settings?: JsonObject }) => void): void
  models: { update(providerID: string, id: string, edit: (model: HostModelInfo) => void): void }
}

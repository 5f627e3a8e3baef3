// The providers and models that `config` hooks add, and the providers that they switch off.

import type { Config } from "@agent-perks/core"
import { isObject, type JsonObject } from "@agent-perks/system"
import type { ProviderEditor } from "../v2/editors.ts"

type Provider = NonNullable<Config["provider"]>[string]

const COMPATIBLE = "@ai-sdk/openai-compatible"
const NO_ADDRESS = "https://no-address.invalid"

/** OpenCode 2 has its own client for this protocol, and loads any other through the AI SDK. */
const packageOf = (npm: string): string =>
  npm === COMPATIBLE ? "@opencode/ai/providers/openai-compatible" : `aisdk:${npm}`

/** Sets the fields that are given, and adds to those that are objects. */
export function overlay(target: object, fields: JsonObject): void {
  for (const [key, value] of Object.entries(fields)) {
    const record = target as JsonObject
    if (value === undefined) continue
    if (!isObject(value)) record[key] = value
    else {
      const inner = isObject(record[key]) ? { ...record[key] } : {}
      overlay(inner, value)
      record[key] = inner
    }
  }
}

export function applyProvider(editor: ProviderEditor, id: string, { name, npm, api, options, models }: Provider): void {
  const { headers, ...settings } = { baseURL: api, ...options } as JsonObject
  editor.update(id, (provider) =>
    overlay(provider, { name, headers, settings, package: npm && packageOf(npm), activation: npm && "enabled" }),
  )
  // OpenCode 2 refuses such a provider without an address, although a login's loader may supply that for each request.
  if (npm === COMPATIBLE)
    editor.update(id, (provider) => overlay(provider, { settings: { baseURL: NO_ADDRESS, ...provider.settings } }))
  for (const [key, model] of Object.entries(models ?? {})) {
    const { cost, modalities, temperature, tool_call: tools } = model
    const cache = { read: cost?.cache_read ?? 0, write: cost?.cache_write ?? 0 }
    editor.models.update(id, key, (target) =>
      overlay(target, {
        modelID: model.id,
        name: model.name,
        limit: model.limit,
        headers: model.headers,
        settings: model.options,
        capabilities: { ...modalities, temperature, tools },
        cost: cost && [{ input: cost.input, output: cost.output, cache }],
      }),
    )
  }
}

export function refuseSwitchedOff({ enabled_providers: only, disabled_providers: off }: Config, id: string): void {
  if (off?.includes(id) || (only && !only.includes(id)))
    throw new Error(`Perks stopped this request. A plugin's config hook has switched off the provider ${id}.`)
}

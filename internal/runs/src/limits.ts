import { loadConfig, type PerksConfig, withoutProjectConfig } from "@agent-perks/config"
import type { DailyLimits } from "@agent-perks/ledger"
import type { Model } from "@agent-perks/opencode/process"

export interface RunLimits {
  max_daily_cost: number | null
  max_daily_calls: number
  max_calls: number
  max_parallel: number
  max_silence_seconds: number
  fallback_models: string[]
}

export const DEFAULT_LIMITS: Readonly<RunLimits> = {
  max_daily_cost: 50,
  max_daily_calls: 5000,
  max_calls: 1000,
  max_parallel: 3,
  max_silence_seconds: 600,
  fallback_models: [],
}

const CAPS = ["max_daily_cost", "max_daily_calls", "max_calls", "max_parallel"] as const

async function sectionOf(config: PerksConfig): Promise<RunLimits> {
  // Most users have no such section, and importing zod would slow `perks ps` by a third.
  if (!config.origin(["runs"])) return DEFAULT_LIMITS
  return config.section("runs", (await import("./settings.ts")).settingsSchema)
}

/** The limits that hold in a project. Its own settings may lower the user's, and a warning names each that would raise one. */
export async function readLimits(config: PerksConfig): Promise<{ limits: RunLimits; warnings: string[] }> {
  const limits = { ...(await sectionOf(config)) }
  const inProject = config.layers.some(({ level, data }) => data.runs && (level === "project" || level === "directory"))
  if (!inProject) return { limits, warnings: [] }
  const own = await sectionOf(await loadConfig({ directory: config.directory, env: withoutProjectConfig(config.env) }))
  const raised = CAPS.filter((key) => (limits[key] ?? Infinity) > (own[key] ?? Infinity))
  for (const key of raised) limits[key] = own[key] as number
  const warnings = raised.map(
    (key) => `runs.${key} stays at ${own[key]}: a project may only lower it. Raise it in your global tfcode.json.`,
  )
  // A fallback gets the user's code and spends their money at another company, so a repository can only choose among theirs.
  const added = limits.fallback_models.filter((model) => !own.fallback_models.includes(model))
  limits.fallback_models = limits.fallback_models.filter((model) => !added.includes(model))
  if (added.length > 0)
    warnings.push(
      `runs.fallback_models goes without ${added.join(", ")}: a project may only choose among those in your global tfcode.json.`,
    )
  return { limits, warnings }
}

export function dailyLimits({ max_daily_cost, max_daily_calls }: RunLimits): DailyLimits {
  return { maxDailyCost: max_daily_cost, maxDailyCalls: max_daily_calls }
}

export function unpricedWarning(model: string, { max_calls, max_daily_calls }: RunLimits): string {
  const instead = `${max_calls} requests for one run (runs.max_calls) and ${max_daily_calls} a day (runs.max_daily_calls)`
  return `${model} has no price, so no limit in dollars applies to it. It is held to ${instead}.`
}

/** Says which limits apply if `chosen` has no price. Where no model is chosen, that is known only if none has a price. */
export async function priceWarnings(config: PerksConfig, models: Model[], chosen?: string): Promise<string[]> {
  const candidates = models.filter(({ name }) => name === (chosen ?? name))
  if (candidates.length === 0 || candidates.some(({ priced }) => priced)) return []
  return [unpricedWarning(chosen ?? "The default model", (await readLimits(config)).limits)]
}

import { unattendedEnv } from "@agent-perks/builtin"
import type { Finding, PerksConfig } from "@agent-perks/config"
import { inspectInstallation } from "@agent-perks/opencode/process"
import { priceWarnings, readLimits } from "@agent-perks/runs/limits"
import { messageOf } from "@agent-perks/system"

async function checkPrice(config: PerksConfig, binary: string): Promise<string[]> {
  // Marked as unattended, the plugins that OpenCode loads to answer start no listener and change no job.
  const env = { ...config.env, ...unattendedEnv({ kind: "run", name: "doctor" }) }
  const models = await inspectInstallation(binary, config.directory, env).models()
  const chosen = config.origin(["model"])?.data.model
  return priceWarnings(config, models, typeof chosen === "string" ? chosen : undefined)
}

/** The limits on unattended work. Given OpenCode's `binary`, this also asks it whether the model has a price. */
export async function checkLimits(config: PerksConfig, binary: string | undefined): Promise<Finding[]> {
  try {
    const { limits, warnings } = await readLimits(config)
    const cost = limits.max_daily_cost === null ? "" : `$${limits.max_daily_cost} and `
    const message = `Unattended work is held to ${cost}${limits.max_daily_calls} model requests a day, ${limits.max_parallel} runs at a time`
    // An OpenCode that cannot answer fails the trial run too, which says more.
    const unpriced = binary ? await checkPrice(config, binary).catch(() => []) : []
    return [
      { level: "ok", message },
      ...[...warnings, ...unpriced].map((text): Finding => ({ level: "warning", message: text })),
    ]
  } catch (error) {
    return [{ level: "error", message: messageOf(error), fix: "Fix it. Until then, every unattended run fails." }]
  }
}

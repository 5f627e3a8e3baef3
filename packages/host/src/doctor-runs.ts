import { unattendedEnv, workspaceSettings } from "@agent-perks/builtin"
import type { Finding, PerksConfig } from "@agent-perks/config"
import { inspectInstallation } from "@agent-perks/opencode/process"
import { priceWarnings, readLimits } from "@agent-perks/runs/limits"
import { gitIn, messageOf } from "@agent-perks/system"
import { OLD_GIT } from "@agent-perks/workspace/changes"
import { checkAdvice } from "@agent-perks/workspace/suggest-check"

async function checkPrice(config: PerksConfig, binary: string): Promise<string[]> {
  // Marked as unattended, the plugins that OpenCode loads to answer start no listener and change no job.
  const env = { ...config.env, ...unattendedEnv({ kind: "run", name: "doctor" }) }
  const models = await inspectInstallation(binary, config.directory, env).models()
  const chosen = config.origin(["model"])?.data.model
  return priceWarnings(config, models, typeof chosen === "string" ? chosen : undefined)
}

async function describeCheck(config: PerksConfig): Promise<Finding[]> {
  const [{ check }, fix] = [await workspaceSettings(config), checkAdvice(config)]
  if (check) return [{ level: "ok", message: `Each run's change is verified with \`${check}\`` }]
  return fix ? [{ level: "warning", message: "The project has no check, so a run's change is not verified", fix }] : []
}

async function checkGit({ directory, env }: PerksConfig): Promise<Finding[]> {
  const version = await gitIn(directory, env)(["version"]).catch(() => "")
  const [, major = 0, minor = 0] = (/(\d+)\.(\d+)/.exec(version) ?? []).map(Number)
  if (major > 2 || (major === 2 && minor >= 38)) return []
  return [{ level: "warning", message: `${OLD_GIT}, and this is ${version || "missing"}`, fix: "Install a newer git." }]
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
      ...(await describeCheck(config)),
      ...(await checkGit(config)),
      ...[...warnings, ...unpriced].map((text): Finding => ({ level: "warning", message: text })),
    ]
  } catch (error) {
    return [{ level: "error", message: messageOf(error), fix: "Fix it. Until then, every unattended run fails." }]
  }
}

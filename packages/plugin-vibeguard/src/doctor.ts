import type { Checks, Finding } from "@agent-perks/config"
import { loadSettings } from "./load-settings.ts"
import { loadKey, stateFolder } from "./mapping/state.ts"

export const checks: Checks = async (config, options) => {
  const { settings, file } = loadSettings(config, options)
  const source = file ?? "no vibeguard.config.json"
  if (!settings.enabled)
    return [
      { level: "warning", message: `VibeGuard hides nothing: "enabled" is false (${source})`, fix: "Remove that key." },
    ]

  const { credentials, builtin, keywords, regex } = settings.patterns
  const hidden = [
    ...(credentials ? ["credentials"] : []),
    ...builtin,
    `${keywords.length} keywords`,
    `${regex.length} regexes`,
  ]
  const findings: Finding[] = [{ level: "ok", message: `VibeGuard hides ${hidden.join(", ")} (${source})` }]
  const warn = (message: string, fix?: string): void => void findings.push({ level: "warning", message, fix })
  await loadKey(stateFolder(config.env), warn)
  if (!credentials) warn("VibeGuard lets credentials through to the model", "Remove patterns.credentials.")
  if (config.layers.some(({ data }) => JSON.stringify(data.plugin ?? "").includes('"opencode-vibeguard')))
    warn(
      "opencode-vibeguard is listed too, and the two plugins do not recognise each other's placeholders",
      'Remove it from "plugin".',
    )
  return findings
}

import type { Checks, Finding, Recommend } from "@agent-perks/config"
import { pluginInput } from "../input.ts"
import { discoverPlugins } from "./discover.ts"
import { startMessages } from "./start.ts"

/** Activates the message plugins for real, as `perks doctor` starts the user's other plugins. */
export const checks: Checks = async (config) => {
  const { client } = await pluginInput({ onLog() {} }, config)
  const { messages, failures, warnings, close } = await startMessages(config, client)
  await close()
  const findings: Finding[] = [
    ...messages.plugins.map((name): Finding => ({ level: "ok", message: `Message plugin ${name} starts` })),
    ...failures.map(({ message, source }): Finding => ({ level: "error", message, fix: `Fix or remove ${source}.` })),
    ...warnings.map((message): Finding => ({ level: "warning", message })),
  ]
  if (findings.length > 0) return findings
  const message = `Perk tinyagi is on, but ${discoverPlugins(config.env).home} has no plugins`
  return [{ level: "warning", message, fix: "Add plugins/<name>/index.js there, or set TINYAGI_HOME." }]
}

export const recommend: Recommend = async ({ env }) => {
  const [plugin] = discoverPlugins(env).found
  return plugin && `the message plugin ${plugin.name} is installed`
}

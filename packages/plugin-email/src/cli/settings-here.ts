import { loadConfig, type PerksConfig } from "@agent-perks/config"
import { declaration } from "../declaration.ts"
import { type Settings, settingsSchema } from "../settings.ts"

/** The settings that the plugin would have in this folder, the options that it is listed with included. */
export async function settingsHere(): Promise<{ config: PerksConfig; settings: Settings }> {
  const config = await loadConfig({ directory: process.cwd() })
  return { config, settings: config.section("email", settingsSchema, config.builtin(declaration.perk).options) }
}

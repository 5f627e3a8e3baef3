import { loadConfig, type PerksConfig } from "@agent-perks/config"
import { findListing } from "@agent-perks/outcomes/alerts"
import { type Settings, settingsSchema } from "../settings.ts"

/** The settings that the plugin would have in this folder, the options that it is listed with included. */
export async function settingsHere(): Promise<{ config: PerksConfig; settings: Settings }> {
  const config = await loadConfig({ directory: process.cwd() })
  return { config, settings: config.section("email", settingsSchema, findListing(config, "plugin-email")?.options) }
}

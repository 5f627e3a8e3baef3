import { loadConfig } from "@agent-perks/config"
import type { Env } from "@agent-perks/system"
import { declaration } from "./declaration.ts"
import { type Project, refuseUnattended } from "./manage.ts"
import { settingsSchema } from "./settings.ts"

/** A project with its settings, for a person who manages its jobs from outside OpenCode. */
export async function openProject(env: Env, directory = process.cwd()): Promise<Project & { off: boolean }> {
  refuseUnattended(env)
  const config = await loadConfig({ directory, env })
  const { perk, options } = config.builtin(declaration.perk)
  const settings = config.section("scheduler", settingsSchema, options)
  return { directory, settings, env, config, off: perk === false }
}

import { type RunInSandbox, runUnconfined } from "@agent-perks/builtin"
import { declaration } from "./declaration.ts"
import { ProjectSandbox } from "./sandbox.ts"
import { settingsSchema } from "./settings.ts"

/** Runs one program in a sandbox of its own, for a process in which the plugin is not loaded. */
export const runInSandbox: RunInSandbox = async (config, argv, { checkout, ...options }) => {
  const settings = config.section("sandbox", settingsSchema, config.builtin(declaration.perk).options)
  if (settings.mode === "container") return runUnconfined(config, argv, { ...options, checkout })
  const sandbox = new ProjectSandbox({
    config: { ...config, env: { ...config.env, ...options.env } },
    settings,
    checkout,
  })
  if (sandbox.obstacle) throw sandbox.obstacle
  try {
    await sandbox.open()
    return await sandbox.run(argv, options)
  } finally {
    await sandbox.close()
  }
}

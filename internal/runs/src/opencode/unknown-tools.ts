// Runs inside the private host. OpenCode updates itself, and a new tool may spend, send or change what no guard looks at.

import { type HostContext, mergeHooks } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { matchesWildcard } from "@agent-perks/opencode"

async function allowedTools(config: PerksConfig): Promise<string[]> {
  if (!config.origin(["runs", "allow_tools"])) return []
  return config.section("runs", (await import("../settings.ts")).settingsSchema).allow_tools
}

/** Keeps the tools that we have not classified from the agent, and names them in the run's warnings. */
export async function withholdUnknownTools({ opencode }: HostContext, config: PerksConfig): Promise<Hooks> {
  const allowed = await allowedTools(config)
  const watch = opencode.watchTools()
  function keep(tool: string): boolean {
    if (allowed.some((pattern) => matchesWildcard(tool, pattern))) return true
    const why = "Perks does not know what it can spend, send or change"
    opencode.notifyUser("warn", `The tool ${tool} was withheld: ${why}. To offer it, list it in runs.allow_tools.`)
    return false
  }
  return mergeHooks(watch.hooks, watch.withhold(keep), {
    async "tool.execute.before"({ tool }) {
      if ((await watch.isUnknown(tool)) && !keep(tool))
        throw new Error(`${tool} is not available in an unattended run.`)
    },
  })
}

import {
  createConsent,
  defineBuiltin,
  isUnattended,
  log,
  mergeHooks,
  reloadWhen,
  tellAtStart,
  tellUser,
  withReload,
} from "@agent-perks/builtin"
import type { Hooks, Plugin, ToolDefinition } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { openManifests } from "./api.ts"
import { changeWarnings } from "./plugin/change-warnings.ts"
import { liveEffects, watchGuardScripts } from "./plugin/effects.ts"
import { ruleHooks } from "./plugin/hooks.ts"
import { manageTool } from "./plugin/manage.ts"
import { defineTool, toolHooks } from "./plugin/tools.ts"
import { openCatalog } from "./store/catalog.ts"

/** Runs the tools and hooks of `.tfcode/plugin/<name>/plugin.json`, and lets the agent write them with `plugin_manage`. */
export const Manifests: Plugin = defineBuiltin({
  perk: "plugins",
  async start(context) {
    const { client, directory, config } = context
    const hosted = "perksConfig" in context
    const frozen = isUnattended(directory)
    const report = (message: string): void => log(client, "error", message)
    const consent = createConsent(context)
    // `tool` is kept up to date for hosts that read it again. OpenCode 1.19.5 reads it only once.
    const tool: Record<string, ToolDefinition> = {}
    let saving = Promise.resolve()

    const catalog = openCatalog(config, {
      frozen,
      report,
      changed(now, before) {
        for (const id of before?.tools.keys() ?? []) delete tool[id]
        for (const [id, found] of now.tools) tool[id] = defineTool(found, catalog, config.env)
        const warnings = changeWarnings(now, before).join("\n")
        if (warnings) (before ? tellUser : tellAtStart)(client, "warn", warnings)
        saving = saving.then(catalog.saveGuards).catch((error) => report(messageOf(error)))
      },
    })
    const first = catalog.current()
    const offered = new Set(first.tools.keys())
    tool.plugin_manage = manageTool(openManifests(config, catalog), catalog, consent, directory)

    const checkScripts = frozen ? watchGuardScripts(first.entries.flatMap(({ rules }) => rules)) : undefined
    const unwatch = reloadWhen(directory, () => [...catalog.current().tools.keys()].some((id) => !offered.has(id)))
    const hooks: Hooks = mergeHooks(
      { dispose: async () => unwatch() },
      consent.hooks,
      toolHooks(catalog, offered, tool),
      ruleHooks({ catalog, place: config, hosted, effects: liveEffects(client, config.env, checkScripts) }),
      { dispose: () => saving },
    )
    return { ...(hosted ? hooks : withReload(context, "manifests", hooks)), tool }
  },
})

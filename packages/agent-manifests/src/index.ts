import {
  briefTools,
  defineBuiltin,
  mergeHooks,
  refuseEdits,
  reloadable,
  reportLoadProblems,
} from "@agent-perks/builtin"
import type { Hooks, Plugin, ToolDefinition } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { openManifests } from "./api.ts"
import { declaration, MANAGE_TOOL } from "./declaration.ts"
import { changeWarnings } from "./plugin/change-warnings.ts"
import { liveEffects, watchGuardScripts } from "./plugin/effects.ts"
import { ruleHooks } from "./plugin/hooks.ts"
import { manageTool } from "./plugin/manage.ts"
import { defineTool, toolHooks } from "./plugin/tools.ts"
import { openCatalog } from "./store/catalog.ts"

/** Matches a manifest's folder in any project. Files directly in `plugin/` are JavaScript plugins. */
const IN_A_MANIFEST = /[\\/]\.tfcode[\\/]plugin[\\/][^\\/]+[\\/]/
const USE_THE_TOOL = "belongs to a manifest. Use plugin_manage, whose create and update also write scripts."

/** Runs the tools and hooks of `.tfcode/plugin/<name>/plugin.json`, and lets the agent write them with `plugin_manage`. */
export const Manifests: Plugin = defineBuiltin(declaration, async (context) => {
  const { opencode, directory, config, hosted } = context
  const frozen = context.run.unattended
  const report = (message: string): void => opencode.log("error", message)
  // `tool` is kept up to date for hosts that read it again. OpenCode 1.19.5 reads it only once.
  const tool: Record<string, ToolDefinition> = {}
  let saving = Promise.resolve()
  let publishing: Promise<void> | undefined

  function publishTools(removed: string[]): void {
    publishing = opencode.changeTools?.(tool, removed).catch((error) => report(messageOf(error)))
  }

  /** Notices a changed manifest, and holds up the next model call until the host has its tools. */
  async function waitForTools(): Promise<void> {
    catalog.current()
    await publishing
  }

  const catalog = openCatalog(config, {
    frozen,
    report,
    changed(now, before) {
      for (const id of before?.tools.keys() ?? []) delete tool[id]
      for (const [id, found] of now.tools) tool[id] = defineTool(found, catalog, config)
      if (before) publishTools([...offered].filter((id) => !now.tools.has(id)))
      const warnings = changeWarnings(now, before).join("\n")
      // The only warning at the start is about an invalid manifest, which may be a guard.
      if (warnings && !before) reportLoadProblems(context, { level: "error", message: warnings })
      else if (warnings) opencode.notifyUser("warn", warnings)
      saving = saving.then(catalog.saveGuards).catch((error) => report(messageOf(error)))
    },
  })
  const first = catalog.current()
  const offered = new Set(first.tools.keys())
  // An unattended run can change no manifest.
  const manage = briefTools(
    frozen ? {} : { [MANAGE_TOOL]: manageTool(openManifests(config, catalog), catalog, context) },
  )
  Object.assign(tool, manage.tool)

  const checkScripts = frozen ? watchGuardScripts(first.entries.flatMap(({ rules }) => rules)) : undefined
  const unwatch = opencode.reloadWhen(
    () => [...catalog.current().tools.keys()].some((id) => !offered.has(id)) && !opencode.changeTools,
  )
  const hooks: Hooks = mergeHooks(
    { dispose: async () => unwatch() },
    manage,
    toolHooks(catalog, offered, tool),
    ruleHooks({ catalog, directory, hosted, effects: liveEffects(opencode, config, checkScripts) }),
    // This comes after the rules, so that it sees the arguments as they leave them.
    refuseEdits(directory, (path) => IN_A_MANIFEST.test(path), USE_THE_TOOL),
    { dispose: () => saving },
    opencode.changeTools ? { "chat.message": waitForTools, "tool.execute.after": waitForTools } : {},
  )
  return { ...(hosted ? hooks : reloadable(context, "manifests", hooks)), tool }
})

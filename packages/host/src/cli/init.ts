import { existsSync } from "node:fs"
import { join } from "node:path"
import {
  ConfigError,
  editDocument,
  globalPluginLayer,
  isHub,
  isLoadedByOpenCode,
  loadConfig,
  locate,
  readEditable,
} from "@agent-perks/config"
import { folders } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { checkAdvice } from "@agent-perks/workspace/suggest-check"
import { Command } from "commander"
import { HUB, PICKER, replaceFile, specOf, tuiFileBeside } from "../listing.ts"
import { initialisedProjects } from "../uninstall/entries.ts"

function configFile(directory: string, global: boolean): string {
  const folder = global ? folders(process.env, "opencode").config : directory
  const names = global
    ? ["opencode.jsonc", "opencode.json", "config.json"]
    : ["opencode.jsonc", "opencode.json", ".opencode/opencode.jsonc", ".opencode/opencode.json"]
  return names.map((name) => join(folder, name)).find(existsSync) ?? join(folder, "opencode.json")
}

/** Adds to a file's `plugin` list, and says whether that changed it. */
function addPlugin(file: string, spec: string, schema: string): boolean {
  const document = readEditable(file)
  const plugins = document?.data.plugin
  if (document && plugins !== undefined && !Array.isArray(plugins))
    throw new ConfigError(`${locate(document, ["plugin"])}: "plugin" must be a list`)
  if (Array.isArray(plugins) && plugins.flat().includes(spec)) return false
  if (plugins) editDocument(file, ["plugin", -1], spec)
  else editDocument(file, ["plugin"], [spec])
  // OpenCode would otherwise rewrite the new file to add this.
  if (!document) editDocument(file, ["$schema"], `https://opencode.ai/${schema}`)
  return true
}

interface Initialised {
  file: string
  changed: boolean
  /** The TUI's config, if the `/plugins` picker was added to it now. */
  picker?: string
  /** How to give the project a check, if it has none and one is found. */
  advice?: string
}

async function init(directory: string, global: boolean): Promise<Initialised> {
  const config = await loadConfig({ directory })
  const listed = config.listings
    .filter(isLoadedByOpenCode)
    .find((listing) => isHub(listing) && (listing.level === "global" || (!global && listing.owner === "opencode")))
  const file =
    listed?.source ?? (global ? globalPluginLayer(config)?.source : undefined) ?? configFile(directory, global)
  const spec = specOf(HUB, file, directory, global || listed?.level === "global")
  const changed = listed ? replaceFile(listed, spec) : addPlugin(file, spec, "config.json")
  const advice = global ? undefined : checkAdvice(config)
  if (listed?.level === "global" && !global) return { file, changed, advice }
  if (!global)
    await initialisedProjects(process.env).update((known) => {
      if (!known.directories.includes(directory)) known.directories.push(directory)
    })

  const tui = tuiFileBeside(file)
  const added = addPlugin(tui, specOf(PICKER, tui, directory, global), "tui.json")
  return { file, changed, picker: added ? tui : undefined, advice }
}

function toText({ file, changed, picker, advice }: Initialised): string {
  return [
    changed ? `Added the hub to ${file}.` : `The hub is already listed in ${file}.`,
    ...(picker ? [`Added the TUI's picker and status line to ${picker}.`] : []),
    ...(changed
      ? [
          "Restart OpenCode, then switch perks on with `perks enable` or `/plugins enable`. Your own plugins go in .tfcode/plugins/.",
        ]
      : []),
    ...(advice ? [advice] : []),
  ].join("\n")
}

export function command(): Command {
  return new Command()
    .option("-g, --global", "for every project, not only this one")
    .option("--json", "print JSON")
    .action(async ({ global = false, json }: { global?: boolean; json?: boolean }) => {
      print(await init(process.cwd(), global), json, toText)
    })
}

import { existsSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import {
  ConfigError,
  editDocument,
  globalPluginLayer,
  isHub,
  isLoadedByOpenCode,
  type Listing,
  loadConfig,
  locate,
  readEditable,
} from "@agent-perks/config"
import { isSkippedByOpenCode2 } from "@agent-perks/opencode/hub"
import { entryUrl, folders, isWithin } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"

/** The package of this very copy of the hub: the repository in a checkout or a git install. OpenCode 2 would skip a file. */
const HUB = resolve(import.meta.dirname, import.meta.url.endsWith(".ts") ? "../../../.." : "..")
const PICKER = fileURLToPath(entryUrl(import.meta.url, "../tui.ts"))

function configFile(directory: string, global: boolean): string {
  const folder = global ? folders(process.env, "opencode").config : directory
  const names = global
    ? ["opencode.jsonc", "opencode.json", "config.json"]
    : ["opencode.jsonc", "opencode.json", ".opencode/opencode.jsonc", ".opencode/opencode.json"]
  return names.map((name) => join(folder, name)).find(existsSync) ?? join(folder, "opencode.json")
}

/** A path inside the project is written relative, so that the file can be shared. */
function specOf(entry: string, file: string, directory: string, global: boolean): string {
  if (global || !isWithin(entry, directory)) return pathToFileURL(entry).href
  return relative(dirname(file), entry)
    .replaceAll("\\", "/")
    .replace(/^(?!\.\.\/)/, "./")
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

/** Makes a listing of the hub's file, which only OpenCode 1 loads, name its package instead. */
function replaceFile(listed: Listing, spec: string): boolean {
  const plugins = isSkippedByOpenCode2(listed) ? readEditable(listed.source)?.data.plugin : undefined
  const index = Array.isArray(plugins) ? plugins.indexOf(listed.spec) : -1
  if (index >= 0) editDocument(listed.source, ["plugin", index], spec)
  return index >= 0
}

interface Initialised {
  file: string
  changed: boolean
  /** The TUI's config, if the `/plugins` picker was added to it now. */
  picker?: string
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
  if (listed?.level === "global" && !global) return { file, changed }

  const tui = [join(dirname(file), "tui.jsonc")].find(existsSync) ?? join(dirname(file), "tui.json")
  const added = addPlugin(tui, specOf(PICKER, tui, directory, global), "tui.json")
  return { file, changed, picker: added ? tui : undefined }
}

function toText({ file, changed, picker }: Initialised): string {
  return [
    changed ? `Added the hub to ${file}.` : `The hub is already listed in ${file}.`,
    ...(picker ? [`Added the /plugins picker to ${picker}.`] : []),
    ...(changed
      ? [
          "Restart OpenCode, then switch perks on with `perks enable` or `/plugins enable`. Your own plugins go in .tfcode/plugins/.",
        ]
      : []),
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

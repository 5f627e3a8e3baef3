import { existsSync } from "node:fs"
import { dirname, extname, isAbsolute, join, relative } from "node:path"
import { pathToFileURL } from "node:url"
import { print } from "@agent-perks/core/cli"
import { ConfigError, editDocument, loadConfig, locate, readDocument } from "@agent-perks/core/config"
import { folders } from "@agent-perks/core/system"
import { Command } from "commander"
import { globalPluginLayer } from "../loader/discover.ts"
import { isHub, planPlugins } from "../loader/plan.ts"

/** This very copy of the hub: source in a checkout or a git install, built in a packed one. */
const HUB = join(import.meta.dirname, "..", `index${extname(import.meta.filename)}`)

function configFile(directory: string, global: boolean): string {
  const folder = global ? folders(process.env, "opencode").config : directory
  const names = global
    ? ["opencode.jsonc", "opencode.json", "config.json"]
    : ["opencode.jsonc", "opencode.json", ".opencode/opencode.jsonc", ".opencode/opencode.json"]
  return names.map((name) => join(folder, name)).find(existsSync) ?? join(folder, "opencode.json")
}

/** A path inside the project is written relative, so that the file can be shared. */
function hubSpec(file: string, directory: string, global: boolean): string {
  const inside = relative(directory, HUB)
  if (global || inside.startsWith("..") || isAbsolute(inside)) return pathToFileURL(HUB).href
  return relative(dirname(file), HUB)
    .replaceAll("\\", "/")
    .replace(/^(?!\.\.\/)/, "./")
}

async function init(directory: string, global: boolean): Promise<{ file: string; changed: boolean }> {
  const config = await loadConfig({ directory })
  const { outer } = planPlugins(config, { insideOpenCode: true })
  const listed = outer.find(
    (listing) => isHub(listing) && (listing.level === "global" || (!global && listing.owner === "opencode")),
  )
  if (listed) return { file: listed.source, changed: false }

  const file = (global ? globalPluginLayer(config)?.source : undefined) ?? configFile(directory, global)
  const document = readDocument(file)
  const plugins = document?.data.plugin
  const spec = hubSpec(file, directory, global)
  if (document && plugins !== undefined && !Array.isArray(plugins))
    throw new ConfigError(`${locate(document, ["plugin"])}: "plugin" must be a list`)
  if (plugins) editDocument(file, ["plugin", -1], spec)
  else editDocument(file, ["plugin"], [spec])
  // OpenCode would otherwise rewrite the new file to add this.
  if (!document) editDocument(file, ["$schema"], "https://opencode.ai/config.json")
  return { file, changed: true }
}

export function command(): Command {
  return new Command()
    .option("-g, --global", "for every project, not only this one")
    .option("--json", "print JSON")
    .action(async ({ global = false, json }: { global?: boolean; json?: boolean }) => {
      print(await init(process.cwd(), global), json, ({ file, changed }) =>
        changed
          ? `Added the hub to ${file}.\nPut plugins in .tfcode/plugins/, switch perks on in tfcode.json, and restart OpenCode.`
          : `The hub is already listed in ${file}.`,
      )
    })
}

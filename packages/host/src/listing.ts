// How the hub and the picker are listed in OpenCode's config.

import { existsSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import { editDocument, type Listing, type PerksConfig, readEditable } from "@agent-perks/config"
import { isSkippedByOpenCode2 } from "@agent-perks/opencode/hub"
import { entryUrl, isWithin, messageOf } from "@agent-perks/system"

/** The package of this very copy of the hub: the repository in a checkout or a git install. OpenCode 2 would skip a file. */
export const HUB: string = resolve(import.meta.dirname, import.meta.url.endsWith(".ts") ? "../../.." : "..")
export const PICKER: string = fileURLToPath(entryUrl(import.meta.url, "./tui.ts"))
const HUB_FILE = fileURLToPath(entryUrl(import.meta.url, "./index.ts"))

export const tuiFileBeside = (file: string): string =>
  [join(dirname(file), "tui.jsonc")].find(existsSync) ?? join(dirname(file), "tui.json")

/** A path inside the project is written relative, so that the file can be shared. */
export function specOf(entry: string, file: string, directory: string, global: boolean): string {
  if (global || !isWithin(entry, directory)) return pathToFileURL(entry).href
  return relative(dirname(file), entry)
    .replaceAll("\\", "/")
    .replace(/^(?!\.\.\/)/, "./")
}

/** Makes a listing of the hub's file, which only OpenCode 1 loads, name its package instead. */
export function replaceFile(listed: Listing, spec: string): boolean {
  const plugins = isSkippedByOpenCode2(listed) ? readEditable(listed.source)?.data.plugin : undefined
  const index = Array.isArray(plugins) ? plugins.indexOf(listed.spec) : -1
  if (index >= 0) editDocument(listed.source, ["plugin", index], spec)
  return index >= 0
}

/** `perks init` has always listed the picker too, in the same form, in the file beside. */
function wasWrittenByInit({ source, spec }: Listing): boolean {
  const plugins = readEditable(tuiFileBeside(source))?.data.plugin
  return Array.isArray(plugins) && plugins.includes(spec.replace(/index(\.[jt]s)$/, "tui$1"))
}

/**
 * An earlier `perks init` listed the hub's file, so an upgrade to OpenCode 2 would switch every guard off. This repairs such
 * listings, and returns what to tell the user. One that was written by hand is left for `perks doctor` to report.
 */
export function repairListings({ listings, directory }: PerksConfig): string[] {
  return listings.flatMap((listed) => {
    if (listed.kind !== "path" || listed.path !== HUB_FILE) return []
    const { source, spec } = listed
    try {
      if (!wasWrittenByInit(listed) || !replaceFile(listed, specOf(HUB, source, directory, spec.startsWith("file:"))))
        return []
      return `Perks changed ${source} to list the hub's folder, because OpenCode 2 skips the file that was listed.`
    } catch (error) {
      return `${source} lists the hub's file, which OpenCode 2 skips. Run \`perks init\` once this is fixed: ${messageOf(error)}`
    }
  })
}

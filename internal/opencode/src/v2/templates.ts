// OpenCode 2 stores the expansion of a user's command as if it had been typed, and tells no hook of the command. The output
// of its shell may be a stranger's text, so such a prompt is recognised by the words of its template.

import { globSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { placeOf, pluginFolders, readLayers, readText, valueAt } from "@agent-perks/config"
import { dig, isObject } from "@agent-perks/system"

const FILLED_IN = /!`[^`]*`|\$ARGUMENTS|\$\d+/

/** Whether `text` has all the fixed words of a template that runs a shell, in order. */
function fits(text: string, template: string): boolean {
  if (!template.includes("!`")) return false
  let from = 0
  for (const piece of template.split(FILLED_IN).map((words) => words.trim())) {
    const found = text.indexOf(piece, from)
    if (found < 0) return false
    from = found + piece.length
  }
  return true
}

function templatesIn(directory: string): string[] {
  const place = placeOf({ directory })
  const layers = readLayers(place)
  const inSettings = layers
    .flatMap((layer) => ["command", "commands"].map((key) => valueAt(layer, [key], place.env)))
    .flatMap((commands) => (isObject(commands) ? Object.values(commands) : []))
    .map((command) => String(dig(command, ["template"])))
  const inFolders = pluginFolders({ ...place, layers })
    .filter(({ owner, path }) => owner === "opencode" && basename(path) === "plugins")
    .flatMap(({ path }) =>
      globSync("command{,s}/**/*.md", { cwd: dirname(path) }).map((file) => join(dirname(path), file)),
    )
    .map((file) => (readText(file, true) ?? "").replace(/^---\r?\n.*?\n---/s, ""))
  return [...inSettings, ...inFolders]
}

/** Whether a prompt may hold the output of a command's shell. If the templates cannot be read, it may. */
export function mayHoldShellOutput(text: string, directory: string): boolean {
  try {
    return templatesIn(directory).some((template) => fits(text, template))
  } catch {
    return true
  }
}

// OpenCode 2 stores the expansion of a user's command as if it had been typed, and tells no hook of the command. The output
// of its shell may be a stranger's text, so such a prompt is recognised by the words of its template.

import { globSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { loadConfig, pluginFolders, readText } from "@agent-perks/config"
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

async function templatesIn(directory: string): Promise<string[]> {
  const config = await loadConfig({ directory })
  const inSettings = config.layers
    .flatMap(({ data }) => [data.command, data.commands])
    .flatMap((commands) => (isObject(commands) ? Object.values(commands) : []))
    // A template that comes from a file or a variable is not known here, so any text may be its expansion.
    .map((command) => String(dig(command, ["template"])).replace(/\{(file|env):[^}]*\}/g, "!``"))
  const inFolders = pluginFolders(config)
    .filter(({ owner, path }) => owner === "opencode" && basename(path) === "plugins")
    .flatMap(({ path }) =>
      globSync("command{,s}/**/*.md", { cwd: dirname(path) }).map((file) => join(dirname(path), file)),
    )
    .map((file) => (readText(file, true) ?? "").replace(/^---\r?\n.*?\n---/s, ""))
  return [...inSettings, ...inFolders]
}

/** Whether a prompt may hold the output of a command's shell. If the templates cannot be read, it may. */
export async function mayHoldShellOutput(text: string, directory: string): Promise<boolean> {
  const templates = await templatesIn(directory).catch(() => ["!``"])
  return templates.some((template) => fits(text, template))
}

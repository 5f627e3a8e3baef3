// OpenCode 2 stores the expansion of a user's command as if it had been typed, and tells no hook of the command. The output
// of its shell may be a stranger's text, and a plugin may guard commands, so such a prompt is recognised by the words of its
// template.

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

/** The arguments from which `template` expands to `text`, if it does. A template with no fixed words would fit any text. */
function argumentsIn(text: string, template: string): string | undefined {
  const holes = template.match(new RegExp(FILLED_IN, "g")) ?? []
  const [first = "", ...pieces] = template.split(FILLED_IN).map((words) => words.trim())
  if (!(first || pieces.some(Boolean)) || !text.startsWith(first)) return undefined
  let rest = text.slice(first.length)
  const typed = new Map<string, string>()
  for (const [index, hole] of holes.entries()) {
    const piece = pieces[index] ?? ""
    // Where nothing fixed lies between two holes, the second takes the text of both.
    const end = piece ? rest.indexOf(piece) : index === holes.length - 1 ? rest.length : 0
    if (end < 0) return undefined
    if (hole.startsWith("$") && !typed.get(hole)) typed.set(hole, rest.slice(0, end).trim())
    rest = rest.slice(end + piece.length)
  }
  if (typed.size === 0) return rest === "" || rest.startsWith("\n") ? rest.trim() : undefined
  const inOrder = [...typed].sort(([a], [b]) => a.localeCompare(b)).map(([, words]) => words)
  return rest.trim() ? undefined : (typed.get("$ARGUMENTS") ?? inOrder.join(" ").trim())
}

function templatesIn(directory: string): [name: string, template: string][] {
  const place = placeOf({ directory })
  const layers = readLayers(place)
  const inSettings = layers
    .flatMap((layer) => ["command", "commands"].map((key) => valueAt(layer, [key], place.env)))
    .flatMap((commands) => (isObject(commands) ? Object.entries(commands) : []))
    .map(([name, command]): [string, string] => [name, String(dig(command, ["template"]))])
  const inFolders = pluginFolders({ ...place, layers })
    .filter(({ owner, path }) => owner === "opencode" && basename(path) === "plugins")
    .flatMap(({ path }) =>
      globSync("command{,s}/**/*.md", { cwd: dirname(path) }).map((file): [string, string] => [
        file.replace(/^commands?.|\.md$/g, ""),
        (readText(join(dirname(path), file), true) ?? "").replace(/^---\r?\n.*?\n---/s, ""),
      ]),
    )
  return [...inSettings, ...inFolders]
}

/** The user's commands that are known to run no shell. OpenCode 2 shows no template, so any other may. */
export function plainCommands(directory: string): Set<string> {
  try {
    const templates = templatesIn(directory)
    const withShell = new Set(templates.flatMap(([name, template]) => (template.includes("!`") ? name : [])))
    return new Set(templates.flatMap(([name]) => (withShell.has(name) ? [] : name)))
  } catch {
    return new Set()
  }
}

/**
 * The part of `text` that can only be the arguments. They have to be the first or the last thing that is filled in, and fixed
 * words have to part them from the rest. A shell's output may repeat those words, so the match nearest to that end counts.
 */
export function surelyTyped(text: string, template: string): string {
  const slots = template.match(new RegExp(FILLED_IN, "g")) ?? []
  const words = template.trim().split(FILLED_IN)
  const [opening = "", afterFirst = ""] = words
  const [beforeLast = "", closing = ""] = words.slice(-2)
  if (slots.at(-1) === "$ARGUMENTS" && beforeLast.trim() && text.endsWith(closing)) {
    const rest = text.slice(0, text.length - closing.length)
    // OpenCode trims the prompt, so with no arguments the fixed words lose the space at their end.
    if (rest.trimEnd().endsWith(beforeLast.trim()) || !rest.includes(beforeLast)) return ""
    return rest.slice(rest.lastIndexOf(beforeLast) + beforeLast.length)
  }
  if (slots[0] !== "$ARGUMENTS" || !afterFirst.trim() || !text.startsWith(opening)) return ""
  const rest = text.slice(opening.length)
  if (rest.trimStart().startsWith(afterFirst.trim())) return ""
  return rest.slice(0, Math.max(0, rest.indexOf(afterFirst)))
}

export interface Origin {
  /** Whether the prompt may hold the output of a command's shell. If the templates cannot be read, it may. */
  mayHoldShellOutput: boolean
  /** The part of such a prompt that the user certainly typed. */
  typed: string
  /** The user's command that it seems to come from. Of several, the one with the longest template. */
  command?: { name: string; args: string }
}

export function originOf(text: string, directory: string): Origin {
  try {
    const templates = templatesIn(directory).sort(([, a], [, b]) => b.length - a.length)
    const [command] = templates.flatMap(([name, template]) => {
      const args = argumentsIn(text.trim(), template)
      return args === undefined ? [] : { name, args }
    })
    const [only, ...others] = new Set(templates.flatMap(([, template]) => (fits(text, template) ? template : [])))
    const typed = only && others.length === 0 ? surelyTyped(text, only) : ""
    return { command, typed, mayHoldShellOutput: only !== undefined }
  } catch {
    return { mayHoldShellOutput: true, typed: "" }
  }
}

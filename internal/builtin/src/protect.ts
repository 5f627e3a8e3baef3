import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs"
import { basename, dirname, join, resolve } from "node:path"
import { type Place, readText, resolvePath } from "@agent-perks/config"
import { dig, folders, lineage } from "@agent-perks/system"

const EDITING_TOOLS = new Set(["edit", "write", "multiedit", "apply_patch", "patch"])
const PATCH_TARGET = /^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)$/gm
const PERKS_SETTINGS = /"(?:perks|builtin)"|vibeguard|agent-perks|packages\/(?:host|agent-manifests)/i
const MAX_LINKS = 40

/** Where a write to `path` would land, with every link followed, although the file may not exist yet. */
export function realTarget(path: string, links = 0): string {
  if (existsSync(path)) return realpathSync(path)
  const parent = realTarget(dirname(path), links)
  const dangling = links < MAX_LINKS && lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
  return dangling ? realTarget(resolve(parent, readlinkSync(path)), links + 1) : join(parent, basename(path))
}

/** A path in the form for comparing it. Some file systems ignore letter case. */
export const comparable = (path: string): string => realTarget(path).toLowerCase()

/** The files that a call of one of OpenCode's file-editing tools would change. Other tools give none. */
export function editedFiles(tool: string, args: unknown, directory: string): string[] {
  if (!EDITING_TOOLS.has(tool)) return []
  const [file, patch] = [dig(args, ["filePath"]), dig(args, ["patchText"])]
  const patched = typeof patch === "string" ? [...patch.matchAll(PATCH_TARGET)].map(([, path]) => path?.trim()) : []
  return [file, ...patched].flatMap((path) => (typeof path === "string" ? resolve(directory, path) : []))
}

/** The files that can switch a perk or set VibeGuard. Those that are OpenCode's do so only when they say so. */
function settingsFiles({ directory, worktree, env }: Place): { ours: string[]; shared: string[] } {
  const [tfcode, opencode] = [folders(env), folders(env, "opencode")]
  const named = (path: string | undefined): string[] => (path ? [resolvePath(path, directory, env)] : [])
  const places = [
    ...[tfcode.home, ...lineage(directory, worktree)].flatMap((folder) =>
      ["", ".tfcode", ".opencode"].map((inner) => join(folder, inner)),
    ),
    ...[tfcode, opencode].flatMap(({ config, managed }) => [config, managed]),
    ...["tfcode", "opencode"].map((app) => join(tfcode.home, ".config", app)),
    ...named(env.OPENCODE_CONFIG_DIR),
  ]
  const everywhere = (...names: string[]): string[] => places.flatMap((place) => names.map((name) => join(place, name)))
  return {
    ours: [
      ...everywhere("tfcode.json", "tfcode.jsonc", "vibeguard.config.json"),
      ...named(env.OPENCODE_VIBEGUARD_CONFIG),
    ],
    shared: [
      ...everywhere("opencode.json", "opencode.jsonc"),
      join(opencode.config, "config.json"),
      ...named(env.OPENCODE_CONFIG),
    ],
  }
}

/** Whether a file holds perks before or after an edit, which may also spell a key in steps or in escapes. */
function mayHoldPerks(text: string, args: unknown): boolean {
  const [from, to] = [dig(args, ["oldString"]), dig(args, ["newString"])]
  const rests = typeof from === "string" && from && typeof to === "string" ? text.split(from) : undefined
  const given = Object.values(args ?? {}).filter(
    (value) => typeof value === "string" && value !== dig(args, ["filePath"]),
  )
  const decoded = [text, rests?.join(to as string), ...given]
    .join("\n")
    .replace(/\\u([\da-f]{4})/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)))
  if (PERKS_SETTINGS.test(decoded)) return true
  // OpenCode would look for something like the old text, so the result is not known.
  if (rests?.length === 1) throw new Error("Not edited: in this file, oldString must match exactly. Read it again.")
  return false
}

/** Throws, in words for the model, if a tool call would edit a file that holds perks or VibeGuard's settings. */
export function protectSettings(place: Place, tool: string, args: unknown): void {
  for (const file of editedFiles(tool, args, place.directory)) {
    const target = comparable(file)
    const anyName = place.env.OPENCODE_CONFIG || place.env.OPENCODE_VIBEGUARD_CONFIG
    // Most edits are of source files, and need not pay for the search.
    if (!anyName && ![file, target].some((path) => /\.jsonc?$/i.test(path))) continue
    const { ours, shared } = settingsFiles(place)
    // A file that exists may be reached through a link of any name. One that does not is known by its own.
    const among = (files: string[]): boolean =>
      files.some((other) => (basename(other) === basename(target) || existsSync(other)) && comparable(other) === target)
    if (among(ours) || (among(shared) && mayHoldPerks(readText(file, true) ?? "", args)))
      throw new Error(
        `Not edited: ${file} decides which perks and guards are on, so only the user may edit it. To switch a perk, call plugin_recommend. For another setting, tell the user what to write there.`,
      )
  }
}

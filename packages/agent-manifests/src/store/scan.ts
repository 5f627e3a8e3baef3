import { existsSync, readdirSync, statSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { type Place, projectFolders, readText } from "@agent-perks/config"
import { messageOf } from "@agent-perks/system"
import { FILE, MAX_MANIFEST_BYTES, type Parsed, parseManifest } from "../format/parse.ts"

export interface Found extends Parsed {
  name: string
  folder: string
  text?: string
}

const MISSPELT_FILE = /^\.?(?:plu[gin]{2,4}s?|manifest)(?:\.(?:json|jsn|jso|ya?ml|txt)\w?)*$/i

/** The `.tfcode/plugin` of each folder from the work tree's root down to the project. */
export function rootsOf(place: Place): string[] {
  return projectFolders(place).map((folder) => join(folder, ".tfcode", "plugin"))
}

/** Lists a folder without hidden files. Unlike `listFolder`, it treats an unreadable folder as empty. */
export function listVisible(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => !name.startsWith(".") && name !== "node_modules")
      .sort()
  } catch {
    return []
  }
}

/** The files of a manifest beside `plugin.json`, as paths from its folder. */
export function filesIn(folder: string, inner = "", depth = 0): string[] {
  return listVisible(join(folder, inner)).flatMap((name) => {
    const path = inner ? `${inner}/${name}` : name
    const deeper = depth < 8 && statSync(join(folder, path), { throwIfNoEntry: false })?.isDirectory()
    return deeper ? filesIn(folder, path, depth + 1) : path === FILE ? [] : [path]
  })
}

/** Reads the manifest in a folder, or reports a misspelt file name. Returns `undefined` for any other folder. */
export function readFolder(folder: string): Found | undefined {
  const [name, file] = [basename(folder), join(folder, FILE)]
  if (!existsSync(file)) {
    const misnamed = listVisible(folder).find((other) => MISSPELT_FILE.test(other))
    return misnamed ? { name, folder, errors: [`${name}/${misnamed} is not read; rename it to ${FILE}`] } : undefined
  }
  try {
    if (statSync(file).size > MAX_MANIFEST_BYTES) throw new Error(`${name}/${FILE} is over ${MAX_MANIFEST_BYTES} bytes`)
    const text = readText(file) ?? ""
    return { name, folder, text, ...parseManifest(text, folder) }
  } catch (error) {
    return { name, folder, errors: [messageOf(error)] }
  }
}

/** Finds manifests that never load because they are directly in `root`, or under `plugins/` instead of `plugin/`. */
export function findMisplaced(root: string): Found[] {
  const plural = join(dirname(root), "plugins")
  const loose = listVisible(root).filter(
    (name) => /\.jsonc?$/i.test(name) && !/^(?:package|tsconfig)|schema/.test(name),
  )
  const nested = listVisible(plural).filter((name) => existsSync(join(plural, name, FILE)))
  return [...loose.map((name) => join(root, name)), ...nested.map((name) => join(plural, name))].map((folder) => {
    const name = basename(folder).replace(/\.jsonc?$/i, "")
    return { name, folder, errors: [`${folder} is not read; a manifest belongs in .tfcode/plugin/<name>/${FILE}`] }
  })
}

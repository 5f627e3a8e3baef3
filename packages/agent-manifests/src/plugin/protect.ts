import { join, sep } from "node:path"
import type { Hooks } from "@agent-perks/core"
import type { Place } from "@agent-perks/core/config"
import { comparable, editedFiles, protectSettings } from "@agent-perks/core/session"
import { folders } from "@agent-perks/core/system"
import { FILE } from "../format/parse.ts"
import type { Catalog } from "../store/catalog.ts"

/** Inside a manifest's folder, in any project. Files directly in `plugin/` are JavaScript plugins. */
const INSIDE = /[\\/]\.tfcode[\\/]plugin[\\/][^\\/]+[\\/]/i

/** Keeps the editing tools out of manifest folders and off the settings, where they would get around consent. */
export function protectionHooks(place: Place, catalog: Catalog, hosted: boolean): Hooks {
  function isProtected(file: string): boolean {
    const target = comparable(file)
    if (INSIDE.test(file) || INSIDE.test(target)) return true
    // A manifest, or its folder, may be a link to somewhere else.
    const linked = catalog
      .current()
      .entries.flatMap(({ folder }) => [folder, join(folder, FILE), join(folder, "scripts")])
    const places = [...linked, join(folders(place.env).state, "manifests")]
    return places.some((path) => (target + sep).startsWith(comparable(path) + sep))
  }

  return {
    async "tool.execute.before"({ tool }, { args }) {
      const file = editedFiles(tool, args, place.directory).find(isProtected)
      if (file)
        throw new Error(
          `Not edited: ${file} belongs to a manifest. Use plugin_manage, whose create and update also write scripts.`,
        )
      // The hub protects these itself.
      if (!hosted) protectSettings(place, tool, args)
    },
  }
}

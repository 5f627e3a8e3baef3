import { join, sep } from "node:path"
import { comparable, editedFiles, protectSettings } from "@agent-perks/builtin"
import type { Place } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { folders } from "@agent-perks/system"
import { FILE } from "../format/parse.ts"
import type { Snapshot } from "../store/catalog.ts"

/** Inside a manifest's folder, in any project. Files directly in `plugin/` are JavaScript plugins. */
const INSIDE = /[\\/]\.tfcode[\\/]plugin[\\/][^\\/]+[\\/]/i

/** Keeps the editing tools out of manifest folders and off the settings, where they would get around consent. */
export function protectionHooks(place: Place, snapshotFor: (callID: string) => Snapshot, hosted: boolean): Hooks {
  const known = new WeakMap<Snapshot, string[]>()

  /** The stored guards, and the places to which a manifest's links lead. */
  function elsewhere(snapshot: Snapshot): string[] {
    const found =
      known.get(snapshot) ??
      snapshot.entries
        .flatMap(({ folder }) => [folder, join(folder, FILE), join(folder, "scripts")])
        .concat(join(folders(place.env).state, "manifests"))
        .map((path) => comparable(path) + sep)
        .filter((path) => !INSIDE.test(path))
    known.set(snapshot, found)
    return found
  }

  return {
    async "tool.execute.before"({ tool, callID }, { args }) {
      for (const file of editedFiles(tool, args, place.directory)) {
        const target = comparable(file)
        const linked = elsewhere(snapshotFor(callID)).some((path) => (target + sep).startsWith(path))
        if (linked || INSIDE.test(file) || INSIDE.test(target))
          throw new Error(
            `Not edited: ${file} belongs to a manifest. Use plugin_manage, whose create and update also write scripts.`,
          )
      }
      // The hub protects these itself.
      if (!hosted) protectSettings(place, tool, args)
    },
  }
}

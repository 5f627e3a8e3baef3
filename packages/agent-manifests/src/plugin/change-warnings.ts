import { count } from "../describe.ts"
import type { Snapshot } from "../store/catalog.ts"
import { lostGuards } from "../store/risks.ts"

/** Warnings for the user about a change on disk, whoever made it: a manifest became invalid, or lost a guard. */
export function changeWarnings(now: Snapshot, before: Snapshot | undefined): string[] {
  const byFolder = (snapshot?: Snapshot): Map<string, Snapshot["entries"][number]> =>
    new Map(snapshot?.entries.map((entry) => [entry.folder, entry]))
  const [earlier, later] = [byFolder(before), byFolder(now)]
  const broken = now.entries
    .filter(({ folder, errors }) => errors.length > 0 && errors[0] !== earlier.get(folder)?.errors[0])
    .map(({ name, errors, rules }) => {
      const kept = rules.length > 0 ? `, except for ${count(rules.length, "guard")} from its last valid version` : ""
      return `Manifest ${name} is invalid, and is skipped${kept}. ${errors[0]}`
    })
  const lost = [...earlier.values()].flatMap(({ name, folder, rules }) => {
    const guards = lostGuards(rules, later.get(folder)?.rules ?? [])
    return guards.length > 0 ? `Manifest ${name} no longer has ${count(guards.length, "guard")}: ${guards[0]}` : []
  })
  return [...broken, ...lost]
}

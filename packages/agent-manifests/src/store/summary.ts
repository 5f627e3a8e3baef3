import { statSync } from "node:fs"
import { join } from "node:path"
import { actionsOf, type Manifest } from "../format/parse.ts"
import type { Entry, Snapshot } from "./catalog.ts"

export interface Summary {
  name: string
  status: "enabled" | "disabled" | "invalid"
  description?: string
  folder: string
  tools: string[]
  /** The number of active rules. For an invalid manifest, these are the guards of its last valid version. */
  rules: number
  errors: string[]
  /** Problems that leave the manifest valid, but stop part of it from working. */
  warnings: string[]
}

function scriptProblems(manifest: Manifest, folder: string): string[] {
  const scripts = actionsOf(manifest).flatMap((action) =>
    action.type === "shell" ? (/^(?:\.\/)?(scripts\/[\w./-]+)(?:\s|$)/.exec(action.command)?.[1] ?? []) : [],
  )
  return [...new Set(scripts)].flatMap((script) => {
    const stats = statSync(join(folder, script), { throwIfNoEntry: false })
    if (!stats) return `${script} does not exist`
    return stats.mode & 0o111 ? [] : `${script} is not executable; run chmod +x on it`
  })
}

export function summarise(entry: Entry, { tools }: Pick<Snapshot, "tools">): Summary {
  const { name, folder, manifest, errors } = entry
  const displaced = entry.tools.filter(({ id }) => (tools.get(id)?.folder ?? folder) !== folder)
  return {
    name,
    status: manifest ? (manifest.source.enabled ? "enabled" : "disabled") : "invalid",
    description: manifest?.source.description,
    folder,
    tools: manifest?.tools.map(({ id }) => id) ?? [],
    rules: entry.rules.length,
    errors,
    warnings: [
      ...(manifest ? scriptProblems(manifest, folder) : []),
      ...displaced.map(
        ({ id }) => `the tool ${id} is left out, because ${tools.get(id)?.manifest} has one of that name`,
      ),
    ],
  }
}

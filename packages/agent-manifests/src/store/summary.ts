import { statSync } from "node:fs"
import { join } from "node:path"
import type { Manifest } from "../format/parse.ts"
import type { Entry, Snapshot } from "./catalog.ts"

export interface Summary {
  name: string
  status: "enabled" | "disabled" | "invalid"
  description?: string
  folder: string
  tools: string[]
  /** How many rules are in force. For an invalid manifest, these are its last good guards. */
  rules: number
  errors: string[]
  /** What is valid, and yet will not work. */
  warnings: string[]
}

function scriptFaults({ rules, tools }: Manifest, folder: string): string[] {
  const actions = [...rules.map(({ action }) => action), ...tools.map(({ handler }) => handler)]
  const scripts = actions.flatMap((action) =>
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
      ...(manifest ? scriptFaults(manifest, folder) : []),
      ...displaced.map(
        ({ id }) => `the tool ${id} is left out, because ${tools.get(id)?.manifest} has one of that name`,
      ),
    ],
  }
}

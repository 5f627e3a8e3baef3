import { readdirSync } from "node:fs"
import { dirname, join, sep } from "node:path"
import { pathToFileURL } from "node:url"
import { isWithin } from "@agent-perks/system"

/** Bun remembers that a folder has no `node_modules` above it, until a relative import from that folder fails. */
function forgetFolders(folder: string): void {
  try {
    Bun.resolveSync(`./${crypto.randomUUID()}.js`, folder + sep)
  } catch {
    // Failing is its purpose.
  }
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory() && !["node_modules", ".git"].includes(entry.name)) forgetFolders(join(folder, entry.name))
}

/**
 * Imports a plugin's module. OpenCode 2 may have tried it before its dependencies were installed in one of `roots`, and Bun
 * remembers that failure, so it gets a second try under another name.
 */
export async function importEntry(entry: string, roots: string[]): Promise<object> {
  try {
    return await import(pathToFileURL(entry).href)
  } catch (error) {
    const around = roots.filter((root) => isWithin(dirname(entry), root))
    if ((error as Error | undefined)?.name !== "ResolveMessage" || around.length === 0) throw error
    for (const root of around) forgetFolders(root)
    return import(`${entry}?retry`)
  }
}

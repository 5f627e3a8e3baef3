// What Perks has stored outside the user's projects.

import { existsSync } from "node:fs"
import { join } from "node:path"
import { BUILTINS } from "@agent-perks/config"
import { type Env, folders, listFolder } from "@agent-perks/system"
import { foldersWithWork, ignoredFilesFolder, replacedFolder, workspacesFolder } from "@agent-perks/workspace/folder"

export interface Stored {
  path: string
  holds: string
}

/** The workspaces whose work never reached a branch. Nothing else has that work, so they are never deleted. */
export const unsavedWork = foldersWithWork

export function storedData(env: Env): Stored[] {
  const { home, state, cache } = folders(env)
  const [workspaces, unsaved] = [workspacesFolder(env), unsavedWork(env)]
  const clones = unsaved.length > 0 ? listFolder(workspaces).map((name) => join(workspaces, name)) : [workspaces]
  return [
    { path: state, holds: `logs, saved variables, keys and queues (${listFolder(state).sort().join(", ")})` },
    { path: cache, holds: "downloaded plugins" },
    ...BUILTINS.flatMap(({ perk, keeps = [] }) => [
      { path: `${cache}-${perk}`, holds: `the cache of ${perk}` },
      ...keeps.map((path) => ({ path: join(home, path), holds: `the state of ${perk}` })),
    ]),
    { path: ignoredFilesFolder(env), holds: "files that runs have written and git ignores, which are on no branch" },
    { path: replacedFolder(env), holds: "your files as they were before a keep, for `perks undo`" },
    ...clones.flatMap((path) => (unsaved.includes(path) ? [] : { path, holds: "spare clones of projects" })),
  ].filter(({ path }) => existsSync(path))
}

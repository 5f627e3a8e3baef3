import { existsSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join, resolve, sep } from "node:path"

export type Env = Record<string, string | undefined>

/** Whether a process with these variables is part of an unattended run. */
export const isUnattended = (env: Env): boolean => env.PERKS_UNATTENDED === "1"

export interface Folders {
  home: string
  config: string
  data: string
  cache: string
  state: string
  /** Where an administrator puts settings that beat the user's. */
  managed: string
}

/** The user's folders for our files, or for OpenCode's. Nothing is created. */
export function folders(env: Env, app: "tfcode" | "opencode" = "tfcode"): Folders {
  const home = env.HOME || homedir()
  const mac = process.platform === "darwin"
  const under = (variable: string, usual: string): string => join(env[variable] || join(home, usual), app)
  const system = mac ? "/Library/Application Support" : process.platform === "win32" ? env.ProgramData : "/etc"
  return {
    home,
    config: under("XDG_CONFIG_HOME", ".config"),
    data: under("XDG_DATA_HOME", ".local/share"),
    cache: under("XDG_CACHE_HOME", mac && app === "tfcode" ? "Library/Caches" : ".cache"),
    state: under("XDG_STATE_HOME", ".local/state"),
    managed: env.OPENCODE_TEST_MANAGED_CONFIG_DIR || join(system ?? "C:\\ProgramData", app),
  }
}

/** `directory` and its parents up to `top`, outermost first. */
export function ancestors(directory: string, top?: string): string[] {
  const parent = dirname(directory)
  return directory === top || parent === directory ? [directory] : [...ancestors(parent, top), directory]
}

/** Whether `path` is `folder` or lies inside it. Both must be resolved already: no link is followed. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep)
}

/** The root of the git work tree around `directory`. Outside one it is `/`, as in OpenCode. */
export function findWorktree(directory: string): string {
  return ancestors(resolve(directory)).findLast((folder) => existsSync(join(folder, ".git"))) ?? "/"
}

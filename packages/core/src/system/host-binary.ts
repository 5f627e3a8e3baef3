import { existsSync } from "node:fs"
import { basename, delimiter, join } from "node:path"
import type { Env } from "./folders.ts"

/** The first program called `name` on the PATH. */
export function findProgram(name: string, env: Env = process.env): string | undefined {
  const file = process.platform === "win32" ? `${name}.exe` : name
  const candidates = (env.PATH ?? "").split(delimiter).filter(Boolean)
  return candidates.map((folder) => join(folder, file)).find((path) => existsSync(path))
}

/** The OpenCode to start: `PERKS_HOST_BIN`, else the one that we run inside, else one on the PATH. */
export function findHostBinary(env: Env = process.env): string | undefined {
  if (env.PERKS_HOST_BIN) return env.PERKS_HOST_BIN
  if (/^\.?(opencode|tfcode)/.test(basename(process.execPath))) return process.execPath
  return findProgram("opencode", env) ?? findProgram("tfcode", env)
}

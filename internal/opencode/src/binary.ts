import { basename } from "node:path"
import { type Env, findProgram } from "@agent-perks/system"

/** The OpenCode to start: `PERKS_HOST_BIN`, else the one that we run inside, else one on the PATH. */
export function findHostBinary(env: Env = process.env): string | undefined {
  if (env.PERKS_HOST_BIN) return env.PERKS_HOST_BIN
  if (/^\.?(opencode|tfcode)/.test(basename(process.execPath))) return process.execPath
  return findProgram("opencode", env) ?? findProgram("tfcode", env)
}

// A supervisor ends what its private host has started. If the supervisor is killed together with its runner, as when memory
// runs out, the agent's commands go on. So a runner holds a lock that is named after their mark, for a later command to find.

import { existsSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { type Env, folders, tryLock } from "@agent-perks/system"
import { killMarked } from "@agent-perks/system/kill-marked"

const MARK = /^PERKS_RUN_[0-9a-f]{32}$/

const folderOf = (env: Env): string => join(folders(env).state, "hosts")

export const newMark = (): string => `PERKS_RUN_${crypto.randomUUID().replaceAll("-", "")}`

/** Takes the lock of a mark, unless another process has it, and returns what removes the lock. */
export function lockMark(env: Env, mark: string): (() => void) | undefined {
  const file = join(folderOf(env), mark)
  const release = tryLock(file)
  if (!release) return undefined
  return function unlock() {
    release()
    rmSync(file, { force: true })
  }
}

/** Kills every process that is left of a run whose runner has died. */
export function endLeftovers(env: Env): void {
  for (const mark of existsSync(folderOf(env)) ? readdirSync(folderOf(env)) : []) {
    const unlock = MARK.test(mark) && lockMark(env, mark)
    if (!unlock) continue
    killMarked(mark)
    unlock()
  }
}

// Remembers the result of each check, since a check takes minutes. Losing this folder costs only time.

import { hash } from "node:crypto"
import { existsSync, lstatSync, readFileSync, rmSync, statSync } from "node:fs"
import { basename, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { CheckRun } from "@agent-perks/ledger"
import { type Env, folders, listFolder, tryLock, writeAtomic } from "@agent-perks/system"

const KEPT_MS = 7 * 86_400_000
const LOCK_POLL_MS = 100
/** An install adds and replaces whole packages, which shows near the top of its folder. */
const FINGERPRINT_ENTRIES = 5000
const CACHE_FOLDER = /^(\.cache|\.vite.*|\.tmp|__pycache__)$/

export interface Remembered extends Omit<CheckRun, "on" | "remembered"> {
  at: number
  /** Set on a failure that a second run has confirmed. */
  confirmed?: boolean
}

/** Changes when the user installs something into the `copied` paths, or edits one of them. */
export function fingerprintOf(root: string, copied: string[]): string {
  const queue = copied.toSorted()
  const lines: string[] = []
  for (const path of queue) {
    const found = lstatSync(join(root, path), { throwIfNoEntry: false })
    lines.push(`${path} ${found?.isDirectory() ? "" : `${found?.size} ${found?.mtimeMs}`}`)
    if (!found?.isDirectory() || queue.length > FINGERPRINT_ENTRIES) continue
    for (const name of listFolder(join(root, path))) if (!CACHE_FOLDER.test(name)) queue.push(`${path}/${name}`)
  }
  return hash("sha1", lines.join("\n"))
}

function read(file: string): Remembered | undefined {
  try {
    return JSON.parse(readFileSync(file, "utf8"))
  } catch {
    return undefined
  }
}

function prune(folder: string): void {
  for (const file of listFolder(folder).map((name) => join(folder, name))) {
    const isOld = Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Date.now()) > KEPT_MS
    // A lock file stays for as long as its result does.
    if (isOld && !(file.endsWith(".lock") && existsSync(join(folder, `${basename(file, ".lock")}.json`))))
      rmSync(file, { force: true })
  }
}

/**
 * Calls `work` with what is remembered under `key`, and with the way to replace that. Others who ask for the same key wait
 * meanwhile, so runs that start from one commit check it once.
 */
export async function withMemory<Result>(
  env: Env,
  key: unknown,
  signal: AbortSignal,
  work: (known: Remembered | undefined, remember: (result: Remembered) => void) => Promise<Result>,
): Promise<Result> {
  const folder = join(folders(env).state, "checks")
  const stem = join(folder, hash("sha1", JSON.stringify(key)))
  prune(folder)
  let release = tryLock(`${stem}.lock`)
  for (; !release; release = tryLock(`${stem}.lock`)) await sleep(LOCK_POLL_MS, undefined, { signal })
  try {
    return await work(read(`${stem}.json`), (result) => writeAtomic(`${stem}.json`, JSON.stringify(result)))
  } finally {
    release()
  }
}

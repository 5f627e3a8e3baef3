import { join } from "node:path"
import type { Shell } from "@agent-perks/core"
import { type Env, folders, withLock } from "@agent-perks/system"

export interface Installer {
  $: Shell | undefined
  env: Env
}

const LOCK_WAIT_MS = 120_000

export function shortHash(text: string): string {
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(text).digest("hex").slice(0, 12)
}

/** Keeps two processes from installing into one folder at once. */
export function withFolderLock<Result>(folder: string, env: Env, work: () => Promise<Result>): Promise<Result> {
  return withLock(join(folders(env).cache, "locks", `${shortHash(folder)}.lock`), work, LOCK_WAIT_MS)
}

/** Installs what a folder's package.json asks for. Package names never reach a command line. */
export async function bunInstall(folder: string, { $, env }: Installer): Promise<void> {
  if (!$)
    throw new Error(
      "installing needs Bun, and this host runs on Node. Start the OpenCode CLI here once, which installs it",
    )
  // Inside OpenCode, execPath is OpenCode, which BUN_BE_BUN turns into the Bun that it is built on.
  const result = await $`${process.execPath} install --ignore-scripts --no-progress --linker hoisted`
    .cwd(folder)
    .env({ ...(env as Record<string, string>), BUN_BE_BUN: "1", NO_COLOR: "1" })
    .quiet()
    .nothrow()
  if (result.exitCode === 0) return
  const output = result.stderr.toString()
  const [, cause = output.trim()] = /^error: (.+)$/m.exec(output) ?? []
  throw new Error(cause.replace(/\/\/[^/@\s]+@/g, "//"))
}

import type { Status } from "@agent-perks/builtin"
import type { Env } from "@agent-perks/system"
import { scopeFolders } from "./paths.ts"

/** The jobs whose time has passed with nothing to start them. No row of the ledger could tell of those. */
export async function status(env: Env, { onlyQueued = false } = {}): Promise<Status> {
  if (onlyQueued || scopeFolders(env).length === 0) return {}
  const { jobs } = await (await import("./view.ts")).listJobs(env)
  const overdue = jobs.flatMap(({ id, name, directory, missed }) =>
    missed ? { id, title: name, directory, text: missed, command: `perks scheduler show ${id}` } : [],
  )
  return { overdue }
}

import { type Env, findProgram, tryLock } from "@agent-perks/system"
import { schedulerPath } from "../paths.ts"
import type { BackendName, Settings } from "../settings.ts"
import type { Backend } from "./backend.ts"
import { cronIsRunning, crontab } from "./crontab.ts"
import { launchd } from "./launchd.ts"
import { hasUserBus, systemd } from "./systemd.ts"

export const daemonLock = (env: Env): string => schedulerPath(env, "daemon.lock")

export function daemonIsRunning(env: Env): boolean {
  const release = tryLock(daemonLock(env))
  release?.()
  return !release
}

/** The daemon reads the job files directly, so there is nothing to install. */
const daemon: Backend = {
  install: async () => {},
  remove: async () => {},
  installed: () => [],
  findProblem: async (env) => (daemonIsRunning(env) ? undefined : "The daemon is not running."),
}

export const backends: Record<BackendName, Backend> = { systemd, launchd, crontab, daemon }

export async function chooseBackend(env: Env, wanted: Settings["backend"]): Promise<BackendName> {
  if (wanted !== "auto") return wanted
  if (process.platform === "darwin") return "launchd"
  if (await hasUserBus(env)) return "systemd"
  return findProgram("crontab", env) && (await cronIsRunning(env)) ? "crontab" : "daemon"
}

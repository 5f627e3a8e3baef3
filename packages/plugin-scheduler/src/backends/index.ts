import { findProgram, tryLock } from "@agent-perks/system"
import { inScheduler } from "../paths.ts"
import type { BackendName, Settings } from "../settings.ts"
import type { Backend } from "./backend.ts"
import { cronIsRunning, crontab } from "./crontab.ts"
import { launchd } from "./launchd.ts"
import { hasUserBus, systemd } from "./systemd.ts"

export const daemonLock = (): string => inScheduler("daemon.lock")

export function daemonIsRunning(): boolean {
  const release = tryLock(daemonLock())
  release?.()
  return !release
}

/** The daemon reads the jobs themselves, so there is nothing to install. */
const daemon: Backend = {
  install: async () => {},
  remove: async () => {},
  obstacle: async () => (daemonIsRunning() ? undefined : "The daemon is not running."),
}

export const backends: Record<BackendName, Backend> = { systemd, launchd, crontab, daemon }

export async function chooseBackend(wanted: Settings["backend"]): Promise<BackendName> {
  if (wanted !== "auto") return wanted
  if (process.platform === "darwin") return "launchd"
  if (await hasUserBus()) return "systemd"
  return findProgram("crontab") && (await cronIsRunning()) ? "crontab" : "daemon"
}

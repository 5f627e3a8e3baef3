import { isMainThread } from "node:worker_threads"
import { type BuiltinContext, log, starterOf, tellUser } from "@agent-perks/builtin"
import { createDetector, type Detector, type Surroundings } from "./detect/detector.ts"
import { createPlaceholders, type Placeholders } from "./mapping/placeholders.ts"
import { createSessions, type Sessions } from "./mapping/sessions.ts"
import { loadKey, stateFolder } from "./mapping/state.ts"
import type { Settings } from "./settings.ts"

/** What the hooks of one project directory share. */
export interface Guard {
  settings: Settings
  place: Surroundings
  detector: Detector
  placeholders: Placeholders
  sessions: Sessions
  /** Sessions whose reply now under way is to be stored with its placeholders. */
  keepHidden: Set<string>
  /** Whether this host is a scheduled job's run. */
  inJob: boolean
  /** Takes counts and names, never a value. */
  debug(message: string): void
}

export async function createGuard({ client, config }: BuiltinContext, settings: Settings): Promise<Guard> {
  const report = (message: string): void => tellUser(client, "warn", message)
  const folder = stateFolder(config.env)
  const key = await loadKey(folder, report)
  const detector = createDetector(settings.patterns, config)
  const placeholders = createPlaceholders(settings.placeholder_prefix)
  return {
    settings,
    place: config,
    detector,
    placeholders,
    sessions: createSessions({ client, detector, placeholders, limits: settings.session, key, folder, report }),
    keepHidden: new Set(),
    inJob: starterOf(config.env)?.kind === "job",
    debug(message) {
      if (!settings.debug) return
      log(client, "info", `vibeguard: ${message}`)
      // The TUI runs plugins in a worker, where a write would tear the screen.
      if (isMainThread) process.stderr.write(`vibeguard: ${message}\n`)
    },
  }
}

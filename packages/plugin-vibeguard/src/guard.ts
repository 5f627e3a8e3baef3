import type { BuiltinContext } from "@agent-perks/builtin"
import type { ToolWatch } from "@agent-perks/opencode"
import { createDetector, type Detector } from "./detect/detector.ts"
import { createPlaceholders, type Placeholders } from "./mapping/placeholders.ts"
import { createSessions, type Sessions } from "./mapping/sessions.ts"
import { loadKey, stateFolder } from "./mapping/state.ts"
import type { Project } from "./project/roots.ts"
import type { Settings } from "./settings.ts"

/** What the hooks of one project directory share. */
export interface Guard {
  settings: Settings
  project: Project
  detector: Detector
  placeholders: Placeholders
  sessions: Sessions
  tools: ToolWatch
  /** The sessions whose current reply must be stored with its placeholders, not with the real values. */
  keepHidden: Set<string>
  /** Whether this OpenCode process was started to run a scheduled job. */
  inJob: boolean
  /** Logs a debug message. It may contain counts and names, but never a hidden value. */
  debug(message: string): void
}

export async function createGuard({ opencode, run, config }: BuiltinContext, settings: Settings): Promise<Guard> {
  const report = (message: string): void => opencode.notifyUser("warn", message)
  const folder = stateFolder(config.env)
  const key = await loadKey(folder, report)
  const detector = createDetector(settings.patterns, config, report)
  const placeholders = createPlaceholders(settings.placeholder_prefix)
  return {
    settings,
    project: config,
    detector,
    placeholders,
    sessions: createSessions({ opencode, detector, placeholders, limits: settings.session, key, folder, report }),
    tools: opencode.watchTools(),
    keepHidden: new Set(),
    inJob: run.starter?.kind === "job",
    debug(message) {
      if (settings.debug) opencode.log("info", `vibeguard: ${message}`, { print: true })
    },
  }
}

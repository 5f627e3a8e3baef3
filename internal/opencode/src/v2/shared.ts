import type { Config } from "@agent-perks/core"
import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import type { Confinement } from "../confine.ts"
import type { PromptResult } from "../types.ts"
import type { EventTranslator } from "./events.ts"
import type { ListedCommand } from "./host.ts"
import type { Origin } from "./templates.ts"

interface Adapter {
  start(): Promise<void>
  stop(): Promise<void>
  publish(): Promise<unknown>
  translator: EventTranslator
  /** What the `config` hooks of its plugins have changed. */
  changes(): Config
}

/** What all of our plugins in one directory share, although each has a bridge of its own. */
export interface Shared {
  /** The commands that a builtin answers, with their descriptions. */
  commands: Map<string, string | undefined>
  /** For each session, the answer of a command that has just refused its prompt. */
  answers: Map<string, PromptResult["commandAnswer"]>
  /** The plugins of each adapter, in the order in which OpenCode set them up. */
  adapters: Set<Adapter>
  /** Settles when no reload is under way. */
  reloading?: Promise<unknown>
  /** Where the newest prompt comes from, so that the templates are read once for all adapters. */
  lastOrigin?: { messageID: string; text: string; origin: Origin }
  /** The ids of the watchers of model requests. */
  watchers: Set<string>
  /** The tools that plugins behind an adapter have added: for the name under which each is offered, the plugin's own. */
  pluginTools: Map<string, string>
  /** Why a plugin that the runner added did not load. */
  failures: string[]
  /** Whether a hub is running, which loads the plugins that OpenCode 2 refuses. */
  hasHub: boolean
  /** Set while a sandbox runs in any adapter. */
  confinement?: Confinement
  /** For the environment of each shell command, the variables that `shell.env` hooks have set. */
  shellVariables: WeakMap<object, string[]>
}

export const sharedIn = (directory: string): Shared =>
  sharedState<Shared>(directory, "opencode 2", () => ({
    commands: new Map(),
    answers: new Map(),
    adapters: new Set(),
    watchers: new Set(),
    pluginTools: new Map(),
    failures: [],
    hasHub: false,
    shellVariables: new WeakMap(),
  }))

/** In a private host, the sessions that the run has created or taken over. */
export const runSessions: Set<string> = sharedState(WHOLE_PROCESS, "run sessions", () => new Set<string>())

/** OpenCode 2 lets the last command of a name win, and lists only its name and description. */
export const isOurCommand = ({ commands }: Shared, { name, description }: ListedCommand): boolean =>
  commands.has(name) && commands.get(name) === description

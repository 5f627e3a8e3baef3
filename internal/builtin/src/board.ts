import type { Perk } from "@agent-perks/config"
import type { Client, PluginOptions } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/outcomes"

export interface RunningBuiltin {
  /** Tells this load of a directory from an earlier one that is still shutting down. */
  client: Client
  options: PluginOptions | undefined
  /** Disposes of the builtin and takes its hooks out of the host. */
  stop(): Promise<void>
}

export interface Redactor {
  /** Masks the credentials in text that is about to leave the machine, those that the session has met included. */
  mask(text: string, sessionID?: string): Promise<string>
}

/** What the plugins of one project directory know of each other. */
export interface Board {
  builtins: Map<Perk, RunningBuiltin>
  /** Session id to the name of what continues it. */
  drivers: Map<string, string>
  /** Sessions that nobody watches, in a host that somebody otherwise does. */
  unattended: Set<string>
  redactor?: Redactor
  /** Each hears, once, of every goal or loop that stops. */
  listeners: Set<(record: OutcomeRecord) => unknown>
}

// OpenCode installs each package apart, so one process may hold several copies of core. They meet under this key, whose
// number changes whenever an older copy could misread the board.
const KEY = Symbol.for("agent-perks.board.1")

export function board(directory: string): Board {
  const shared = globalThis as { [KEY]?: Map<string, Board> }
  shared[KEY] ??= new Map()
  const found = shared[KEY].get(directory) ?? {
    builtins: new Map(),
    drivers: new Map(),
    unattended: new Set(),
    listeners: new Set(),
  }
  shared[KEY].set(directory, found)
  return found
}

/** Whether this process, or this session in it, runs with nobody there to answer. */
export function isUnattended(directory: string, sessionID?: string): boolean {
  return process.env.PERKS_UNATTENDED === "1" || (sessionID !== undefined && board(directory).unattended.has(sessionID))
}

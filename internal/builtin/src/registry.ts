import type { PluginOptions } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/ledger"
import type { ModelRef } from "@agent-perks/opencode"
import { type runProcess, sharedState } from "@agent-perks/system"

export interface RunningBuiltin {
  /** Tells this load of a directory from an earlier one that is still shutting down. */
  loadID: object
  options: PluginOptions | undefined
  /** Disposes of the builtin and takes its hooks out of the host. */
  stop(): Promise<void>
}

export interface Redactor {
  /** Masks the credentials in text that is about to leave the machine, including those that the session has seen. */
  mask(text: string, sessionID?: string): Promise<string>
  /** What lets the runner go on masking for a session once this OpenCode has ended. It must never be written to disk. */
  handOver(sessionID?: string): Promise<Handover>
}

export interface Handover {
  /** The URL of the redactor's `/mask` module, which need not be installed beside the runner. */
  module: string
  options?: PluginOptions
  /** The values that the session has seen, in a form that only that module reads. */
  secrets: unknown[]
}

/** Something that went wrong while plugins loaded. An `error` means that a plugin, manifest or guard is missing. */
export interface LoadProblem {
  level: "error" | "warn"
  message: string
}

/** How an unattended run outlasts its provider, for those inside it who prompt a session. */
export interface Outlasting {
  /** Whether to prompt again after a turn's error. The run then holds the request back, and chooses its model. */
  goesOn(sessionID: string, error: unknown): boolean
  /** Whether the session's next request only repeats one that the provider has failed. */
  isRetry(sessionID: string): boolean
  /** How much of the run has gone on waiting for a provider so far. */
  waitedMs(): number
  /** The model that answers in this one's place for now, which is mostly itself. */
  standIn(model: ModelRef): ModelRef
}

/** What the plugins of one project directory know of each other. */
export interface ProjectRegistry {
  /** The running builtins, by perk. */
  builtins: Map<string, RunningBuiltin>
  /** For each session that is being continued turn after turn, whether a goal or a loop does so. */
  drivers: Map<string, string>
  redactor?: Redactor
  /** Set while a sandbox runs. Use it through `processRunner` or `runConfined`. */
  runInSandbox?: typeof runProcess
  /** Set in an unattended run, whose first request waits for it. It gives the reason if the sandbox could not start. */
  sandboxFailure?: Promise<string | undefined>
  /** Set if the project is a run's clone, at `root`, of the user's `checkout`. */
  clone?: { checkout: string; root: string }
  /** Each is called once for every goal or loop that stops. */
  stopListeners: Set<(record: OutcomeRecord) => unknown>
  /** Gathered in unattended runs only, where the runner reads them before it prompts. */
  problems: LoadProblem[]
  /** Why the unattended run around these plugins has refused a model request, if it has. */
  runHalt?(): Pick<OutcomeRecord, "outcome" | "code" | "reason"> | undefined
  /** Set in an unattended run. */
  outage?: Outlasting
  /** What needed consent in an unattended run, and was therefore refused. */
  refusals: Set<string>
  /**
   * Set where agents may read only some files. It gives the test for one agent working under a session. A plugin that
   * gathers the contents of files for that agent has to leave out those that fail it.
   */
  readFilter?(sessionID: string, agent: string): Promise<(file: string) => boolean>
}

export function projectRegistry(directory: string): ProjectRegistry {
  return sharedState(directory, "project", () => ({
    builtins: new Map(),
    drivers: new Map(),
    stopListeners: new Set(),
    problems: [],
    refusals: new Set(),
  }))
}

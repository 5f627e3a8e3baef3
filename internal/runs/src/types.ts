import type { Masker } from "@agent-perks/builtin"
import type { Caps, Change, OutcomeRecord, Row, Starter } from "@agent-perks/ledger"
import type { PermissionRule } from "@agent-perks/opencode"
import type { Env, SafeText } from "@agent-perks/system"
import type { Start } from "@agent-perks/workspace/start"

/** Text from a stranger or a program. It reaches the model fenced as data, in a part of its own. */
export interface OutsideText {
  /** What the text is, in the owner's words: "pull request title". */
  label: string
  text: string
}

export interface RunOptions {
  directory: string
  /** Default: as if `perks run` had started it. */
  starter?: Starter
  /** The owner's own text. It may be a command, such as `/goal …` or `/loop …`. Never fill outside text into it. */
  prompt: string
  outside?: OutsideText[]
  /** The shell command that its change is verified with. Default: the `--check` of its goal or loop, or else `workspace.check`. */
  check?: string
  /** Standing instructions of ours, such as how to mark a quiet result. They are never read as a command or a flag. */
  instructions?: string
  agent?: string
  /** `provider/model`. */
  model?: string
  /** This starts when the run gets its slot, and covers the host's start but no verification. A goal or loop wraps up before it. */
  timeoutMs: number
  /** Dollars, subagents included. No model call starts once this much is spent. */
  maxCost?: number
  /** Model requests, subagents and retries included. Default: `runs.max_calls`. */
  maxCalls?: number
  /** What is approved in this run if it is asked for: patterns of shell commands, or `<permission>:<pattern>`. */
  allow?: string[]
  /**
   * Where the agent works. `clone`, the default, is a clone of the checkout as it is, and `clean-clone` one of its last commit.
   * `in-place` is the checkout itself, where runs take turns, and so is any place outside git. `read-only` is for a run whose
   * `permission` lets it change nothing, which needs neither a clone nor a turn.
   */
  place?: "clone" | "clean-clone" | "in-place" | "read-only"
  /** Ends the run as `interrupted`. */
  signal?: AbortSignal
  /** Added to this process's environment. `undefined` removes a variable. */
  env?: Env
  /** A session to go on in. Default: a new one. */
  sessionID?: string
  /** The title of a new session. Default: the start of the prompt. */
  title?: string
  /** Rules for the session. The last that matches decides, and `ask` means `deny`. They stay with the session. */
  permission?: PermissionRule[]
  /** More plugins for the private host, as npm names or file URLs. The hub and the user's own plugins load anyway. */
  plugins?: string[]
  onProgress?(progress: Progress): void
}

/** `session`: its id, once it exists. `note`: where a goal or loop stands. `baseline`: the check before the work. The rest are lines for a log, unmasked. */
export interface Progress {
  type: "session" | "note" | "tool" | "text" | "denied" | "retry" | "warning" | "waiting" | "check" | "baseline"
  text: string
}

/** How a run, a job's tick or a delivery ended. */
export interface Ending
  extends Omit<OutcomeRecord, "at" | "kind" | "name" | "directory" | "id" | "handoff" | "within"> {
  /** The last reply as it is stored and shown. It may hold real credentials. */
  text?: string
  /** Whether VibeGuard has masked `reason` and a run's `safeText`, with the secrets that their session had seen. */
  masked?: boolean
  /** The run's task, masked in the same way. */
  safeName?: string
}

/** The ending of a run. A plain prompt that was denied a permission is `denied`. A goal that succeeded anyway is `done`. */
export interface RunResult
  extends Required<
      Omit<
        Ending,
        "sessionID" | "run" | "change" | "check" | "path" | "options" | "verification" | "safeName" | "models"
      >
    >,
    Pick<Ending, "verification" | "safeName" | "models"> {
  /** What it has brought back from its workspace, if anything. */
  change?: Change
  /** What `perks show` and the other commands call it. */
  id: string
  /** Missing if the run ended before it was prompted. */
  sessionID?: string
  /** Model requests started. Like `tokens` and `cost`, this includes subagents' and earlier tries'. */
  calls: number
  /** The last reply as the model streamed it, before any plugin rewrote it. Read markers from this, with `endMarker`. */
  ownText: string
  /** `text` for sending elsewhere. It is empty if the host could not be asked to mask it. */
  safeText: SafeText
  /** What `screen` has found. It is missing if the change could not be screened, as after a kill. */
  screening?: Screening
}

/** `held` says why a change must not leave the machine before a person has seen it. */
export interface Screening {
  held?: string
}

/** What has ended. */
export interface Subject extends Pick<OutcomeRecord, "kind" | "name" | "directory" | "id" | "run"> {
  /** What its alert calls it, if not `name`. */
  alertName?: string
}

/** The options that a reply to a run takes over from it. */
export type CarryOver = Pick<
  RunOptions,
  "agent" | "model" | "permission" | "plugins" | "maxCost" | "maxCalls" | "place"
> & {
  /** Pairs, because the ledger drops a key whose value is `null`. */
  confinedEnv?: [string, string | null][]
}

/** What `perks resume` needs of a run besides. `unsent` is kept until the model has been asked. */
export interface Retry extends Partial<Pick<RunOptions, "timeoutMs" | "allow">> {
  unsent?: Pick<
    RunOptions & RunInternals,
    "prompt" | "outside" | "instructions" | "answer" | "sessionID" | "title" | "isRebase"
  >
}

/** What makes a run a task of a backlog. */
export interface Listed {
  number: number
  cap?: Caps["backlog"]
  /** Set while its check is the list's, and that has never passed. The task is then not asked to make it pass. */
  isExcused: boolean
  /** The backlog's branch. It is asked for once the run has its slot. Without it, the run starts from the checkout. */
  start?(): Promise<Start>
}

/** What only Perks' own callers set. */
export interface RunInternals {
  /** The id for its row in the ledger. Default: a new one. */
  id?: string
  /** What the row is about. Default: what `starter` says. */
  subject?: Pick<OutcomeRecord, "kind" | "name" | "id">
  /** What the report calls it, where the prompt alone would not say. */
  summary?: string
  /** Tries with one key share a row, their caps and their totals. One that follows an answered try only returns its result. */
  key?: string
  /** Has a later try only collect the work of the one before, however that ended, and return its result. */
  onlyCollects?: boolean
  /** The run that this one replies to, and the user's words. With no words, it resumes that run. */
  answers?: { row: Row; text?: string }
  /** The spending cap of a reply to this run, if not `maxCost`. A job's is only what is left of its day. */
  replyMaxCost?: number
  /** Reads the caller's own markers and limits out of a result, before that is stored. */
  interpret?(result: RunResult): RunResult
  /** Looks a change over, once, while the secrets of its session are still known. */
  screen?(change: Change, masker: Masker): Promise<Screening>
  /** The user's own words, beside a command in `prompt`. They are never read as flags. */
  answer?: string
  /** Moves the change of the run that it `answers` onto the checkout. The agent is prompted only if it has something to settle. */
  isRebase?: boolean
  listed?: Listed
  /** Marks the run that tries a release of OpenCode out, and so needs no trial before it. */
  isTrial?: boolean
  /** The variables that confine the run. A reply to it sets them again. `null` removes one. */
  confinedEnv?: Record<string, string | null>
}

/** The options with nothing left to default. Here `env` is the run's whole environment. */
export type RunRequest = RunOptions & RunInternals & { starter: Starter; env: Env }

/** How the conversation ended, or what kept it from beginning. */
export type Verdict = Pick<Ending, "outcome" | "code" | "reason" | "turns">

import { GO_ON_AFTER_MS, type Outlasting, type RunContext } from "@agent-perks/builtin"
import type { Event } from "@agent-perks/core"
import { isAbort } from "@agent-perks/opencode"
import { messageOf, tailOf } from "@agent-perks/system"
import { msUntil, WRAP_UP_AT } from "./limits.ts"
import { Meter } from "./meter.ts"
import { creditQuotaWait, isQuotaRetry, quotaWait } from "./quota.ts"
import { StallDetector } from "./stall-detector.ts"
import { addHistory, type Prompt, type Stop, type TaskPolicy, type TaskState } from "./task.ts"
import { Turn } from "./turn.ts"

/**
 * `prompted`: a prompt of ours is on its way, and its turn has not begun. `working`: a turn is running. `idle`: the last
 * turn has ended, and a decision or a timer comes next. `stopped` is final.
 */
export type Phase = "prompted" | "working" | "idle" | "stopped"

export type Input =
  /** An event of the task's own session. */
  | { type: "event"; event: Event }
  /** A message is about to be stored in the session. */
  | { type: "message"; author: "user" | "perks" }
  /** A model call is about to start. A subagent's comes with that subagent's own detector. */
  | { type: "request"; stalls?: StallDetector; isRetry?: boolean }
  /** A subagent's session has become busy or idle. */
  | { type: "subagent"; sessionID: string; busy: boolean }
  /** The policy's answer to a `decide` action. */
  | { type: "decision"; next: Prompt | Stop }
  /** The task has just started, or the user has changed its limits. */
  | { type: "limits" }
  /** The time in `wakeAt` has come. */
  | { type: "timer" }
  | { type: "stop"; stop: Stop; keepTurn?: boolean }

export type Action =
  | { type: "send"; prompt: Prompt }
  | { type: "decide"; turn: Turn; unsent?: Prompt }
  | { type: "save" }
  | { type: "stop"; stop: Stop; abortTurn: boolean }

/** How long our next prompt waits for a message that somebody else has just sent to start its turn. */
const GIVE_WAY_MS = 1000
/** A save waits for the disk, so none is made this close to a prompt, before it or after it. */
const SAVE_MS = 100
const NEVER = Number.POSITIVE_INFINITY

/**
 * The state machine of one driven session: it follows turns, holds limits, and sends one prompt for each finished turn. It
 * reads no clock, sets no timer and does no I/O. Each `step` is told the time, and returns what is to be done.
 */
export class Machine<State> {
  phase: Phase
  turn: Turn = new Turn()
  /** The task's block of the system prompt, as the model last saw it. */
  shownToModel: string | undefined
  /** Set if the task stopped while a prompt of ours was on its way. No limit would hold in the turn that it starts. */
  strandedPrompt = false
  /** What to add to `now` to get the calendar's time, in which providers name the end of a wait. */
  calendarOffset = 0
  readonly meter: Meter
  readonly stalls: StallDetector = new StallDetector()
  readonly #task: TaskState<State>
  readonly #policy: Pick<TaskPolicy<State>, "system" | "reminder">
  readonly #unattended: boolean
  readonly #outage: Outlasting | undefined
  /** The finished turns that await the policy's decision. It is deciding on the first. */
  readonly #undecided: { turn: Turn; endedAt: number }[] = []
  #next: (Prompt & { endedAt: number; at: number }) | undefined
  #giveWayUntil = 0
  readonly #busySubagents = new Set<string>()
  #timeLimitAt = NEVER
  #saveAt = NEVER

  constructor(
    task: TaskState<State>,
    policy: Pick<TaskPolicy<State>, "system" | "reminder">,
    { run, busy, now, outage }: { run: RunContext; busy: boolean; now: number; outage?: Outlasting },
  ) {
    this.#task = task
    this.#policy = policy
    this.#unattended = run.unattended
    this.#outage = outage
    // A task is started either by a tool, in a running turn, or by a command, which goes on to prompt.
    this.phase = busy ? "working" : "prompted"
    this.turn.author = "perks"
    this.meter = new Meter(task, run, now, outage?.waitedMs)
  }

  /** When the machine next needs a `timer` input. */
  get wakeAt(): number {
    return this.phase === "stopped" ? NEVER : Math.min(this.#timeLimitAt, this.#saveAt, this.#promptAt)
  }

  get #promptAt(): number {
    if (!this.#next || this.phase !== "idle" || this.#busySubagents.size > 0) return NEVER
    return Math.max(this.#next.at, this.#next.endedAt + this.#task.limits.cooldownMs, this.#giveWayUntil)
  }

  step(input: Input, now: number): Action[] {
    // A turn that is being aborted still spends and speaks, so it is followed after the stop too.
    if (input.type === "event") this.follow(input.event)
    if (this.phase === "stopped") return []
    switch (input.type) {
      case "event":
        return this.#onEvent(input.event, now)
      case "message":
        if (this.turn.author !== "user") this.turn.author = input.author
        if (input.author === "user") this.#giveWayUntil = now + GIVE_WAY_MS
        return []
      case "request":
        return this.#stop(this.meter.overLimit(now) ?? (input.stalls ?? this.stalls).onRequest(now, input.isRetry))
      case "subagent":
        if (input.busy) this.#busySubagents.add(input.sessionID)
        // The host hands a background subagent's result to the session in a message, which goes before our prompt.
        else if (this.#busySubagents.delete(input.sessionID)) this.#giveWayUntil = now + GIVE_WAY_MS
        return []
      case "decision":
        return this.#onDecision(input.next, now)
      case "limits":
        this.meter.reconsiderWrapUp(now)
        return this.#watchTimeLimit(now)
      case "timer":
        return this.#onTimer(now)
      case "stop":
        return this.#stop(input.stop, input.keepTurn)
    }
  }

  /** Adds a turn that has ended, or that a stop has cut short, to what the task has spent. */
  countTurn({ lastWords }: Turn): void {
    this.#task.spent.turns++
    if (lastWords) this.#task.handoff = tailOf(lastWords, 4000)
  }

  /** Takes note of what an event says about the turn. That alone calls for no action. */
  follow(event: Event): void {
    this.meter.countCall(event, this.turn)
    if (this.phase === "working" || this.phase === "stopped") this.turn.onEvent(event)
  }

  /** Does nothing without a `stop`. A running turn is aborted unless `keepTurn` is set. */
  #stop(stop: Stop | undefined, keepTurn = false): Action[] {
    if (!stop) return []
    const abortTurn = this.phase === "working" && !keepTurn
    this.strandedPrompt = this.phase === "prompted"
    this.phase = "stopped"
    return [{ type: "stop", stop, abortTurn }]
  }

  #fail(error: unknown): Action[] {
    return this.#stop({ outcome: "failed", code: "provider-error", reason: messageOf(error) }, true)
  }

  #interrupted(): Action[] {
    if (this.#unattended) return this.#stop({ outcome: "interrupted", reason: "The run was stopped." })
    return this.#stop({ outcome: "paused", reason: "You interrupted it." })
  }

  #watchTimeLimit(now: number): Action[] {
    this.#timeLimitAt = now + msUntil(this.meter.gauges(now), 1) + 1
    return this.#stop(this.meter.overLimit(now))
  }

  #onEvent(event: Event, now: number): Action[] {
    this.stalls.onEvent(event, now)
    if (event.type === "session.idle") return this.#onIdle(now)
    // A prompt that the host refuses starts no turn, so no idle event follows it.
    if (event.type === "session.error" && this.phase === "prompted") return this.#fail(event.properties.error)
    if (event.type !== "session.status" || event.properties.status.type === "idle") return []
    const { status } = event.properties
    this.phase = "working"
    if (status.type !== "retry" || this.#outage) return []
    return this.#onRetry(status.next - this.calendarOffset, status.message, now)
  }

  #onRetry(at: number, message: string, now: number): Action[] {
    if (isQuotaRetry(message, at - now)) creditQuotaWait(at - now, this.#task)
    const missed = this.meter.gauges(now).find((gauge) => gauge.msUntil && gauge.msUntil(1) < at - now)
    const reason = `The provider's next try, at ${new Date(at + this.calendarOffset).toISOString()}, is past ${missed?.limit}: ${message}`
    return this.#stop(missed && { outcome: missed.outcome, reason })
  }

  #onIdle(now: number): Action[] {
    // OpenCode 1.19.5 can report the end of one turn twice, with any delay between.
    if (this.phase !== "working") return []
    const { turn } = this
    this.turn = new Turn()
    this.phase = "idle"
    turn.leftWorkRunning = this.#busySubagents.size > 0
    this.#giveWayUntil = 0
    // A shell command or a compaction that the user ran is not a turn of the task.
    if (!turn.author && turn.calls === 0 && !turn.error) return []
    if (turn.error && this.#outage?.goesOn(this.#task.sessionID, turn.error))
      return this.#resumeAfter(GO_ON_AFTER_MS, "Going on after the provider's error", now)
    this.countTurn(turn)

    if (isAbort(turn.error) || (!turn.error && turn.ending === "tools")) return this.#interrupted()
    if (turn.error || turn.ending === "open") return this.#onFailedTurn(turn, now)
    return this.#undecided.push({ turn, endedAt: now }) === 1 ? this.#askPolicy() : []
  }

  #onFailedTurn({ error }: Turn, now: number): Action[] {
    const waitMs = error && !this.#outage && quotaWait(error, this.#task, now + this.calendarOffset)
    if (!waitMs) return this.#fail(error ?? "The turn broke off with no answer. OpenCode's log has the cause.")
    const at = now + waitMs
    addHistory(
      this.#task,
      `waiting for the quota until ${new Date(at + this.calendarOffset).toISOString()}`,
      now + this.calendarOffset,
    )
    return this.#resumeAfter(waitMs, "Resuming after the provider's quota reset", now)
  }

  #resumeAfter(waitMs: number, status: string, now: number): Action[] {
    const prompt = this.#policy.reminder(this.#task)
    this.#next = { prompt, status, waitMs, free: true, endedAt: now, at: now + waitMs }
    return [{ type: "save" }]
  }

  #askPolicy(): Action[] {
    const [first] = this.#undecided
    if (!first) return []
    const unsent = this.#next?.waitMs ? undefined : this.#next
    this.#next = undefined
    return [{ type: "decide", turn: first.turn, unsent }]
  }

  #onDecision(decided: Prompt | Stop, now: number): Action[] {
    const { endedAt = now, turn } = this.#undecided.shift() ?? {}
    const [task, meter] = [this.#task, this.meter]
    // If the user edited the task after the model last saw it, a "done" is about the old task and does not count.
    const edited = this.shownToModel !== undefined && this.shownToModel !== this.#policy.system(task)
    // Nor does it count while a subagent may still change the files.
    const outdated = (edited || turn?.leftWorkRunning) && "outcome" in decided && decided.outcome === "done"
    const status = `Going on after the ${edited ? "edit" : "background work"}`
    const next = outdated ? { prompt: this.#policy.reminder(task), status } : decided
    // The wrap-up reply is expected to be short, so it is not reported as a stall.
    if ("outcome" in next) return this.#stop((next.outcome === "stalled" && meter.wrappedUp()) || next, true)
    const stop = meter.wrappedUp() ?? meter.limitReached(next, now)
    if (stop) return this.#stop(stop, true)

    // A wait is cut short where it would leave the agent no time to wrap up.
    const wrapUpAt = now + msUntil(meter.gauges(now), WRAP_UP_AT) + 5
    this.#next = { ...next, endedAt, at: Math.min(endedAt + ((next as Prompt).waitMs ?? 0), wrapUpAt) }
    const save: Action[] = this.#promptAt - now > SAVE_MS ? [{ type: "save" }] : []
    return [...save, ...this.#askPolicy()]
  }

  #onTimer(now: number): Action[] {
    if (now >= this.#timeLimitAt) return this.#watchTimeLimit(now)
    if (this.#next && now >= this.#promptAt) return this.#send(this.#next, now)
    if (now < this.#saveAt) return []
    this.#saveAt = NEVER
    return [{ type: "save" }]
  }

  #send(next: Prompt, now: number): Action[] {
    const stop = this.meter.limitReached(next, now)
    if (stop) return this.#stop(stop)
    this.#next = undefined
    this.#saveAt = now + SAVE_MS
    this.phase = "prompted"
    this.turn.author = "perks"
    const prompt = this.meter.charge(next, now)
    addHistory(this.#task, prompt.status, now + this.calendarOffset)
    return [{ type: "send", prompt }]
  }
}

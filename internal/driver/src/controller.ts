import type { HostContext } from "@agent-perks/builtin"
import type { Event } from "@agent-perks/core"
import { type NewMessage, writtenBy } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { runningCheck } from "./check.ts"
import type { Clock } from "./clock.ts"
import { type Action, type Input, Machine } from "./machine.ts"
import type { StallDetector } from "./stall-detector.ts"
import type { Prompt, Stop, TaskPolicy, TaskState } from "./task.ts"

export interface StopOptions {
  /** Leave a running turn alone. */
  keepTurn?: boolean
  /** Post no note about the stop, because the user is getting a command's answer anyway. */
  quiet?: boolean
  /** The host or the session is going away, so make no call to it. */
  hostGone?: boolean
}

export interface ControllerDeps<State> extends HostContext {
  policy: TaskPolicy<State>
  clock: Clock
  save(task: TaskState<State>): Promise<void>
  /** Records, shows and announces the stop, and releases the session. */
  close(stop: Stop, options: StopOptions): Promise<void>
}

/** Connects one session's `Machine` to the host, the clock and the store: it feeds it inputs, and carries out its actions. */
export class SessionController<State> {
  readonly task: TaskState<State>
  readonly machine: Machine<State>
  /** Whether the request being prepared is for a compaction's summary. */
  compacting = false
  /** The reminder that follows the last compaction, and the message that it comes after once a request has had it. */
  afterCompaction: { text: string; after?: string } | undefined
  readonly #deps: ControllerDeps<State>
  readonly #control = new AbortController()
  #timer = { at: Number.POSITIVE_INFINITY, cancel(): void {} }
  #deciding: Promise<void> = Promise.resolve()
  #stopping: Promise<Stop> | undefined
  #onCompactionQueued: (() => void) | undefined

  constructor(task: TaskState<State>, deps: ControllerDeps<State>, busy: boolean) {
    this.task = task
    this.#deps = deps
    const { run, registry, clock } = deps
    this.machine = new Machine(task, deps.policy, { run, busy, now: clock.now(), outage: registry.outage })
    this.feed({ type: "limits" })
  }

  /** Aborted when the task stops. */
  get signal(): AbortSignal {
    return this.#control.signal
  }

  /** Whether the agent has been told to wrap up for a limit. */
  get isWrappingUp(): boolean {
    return this.machine.meter.wrappingUpFor !== undefined
  }

  feed(input: Input, options: StopOptions = {}): void {
    const { clock } = this.#deps
    this.machine.calendarOffset = clock.date() - clock.now()
    for (const action of this.machine.step(input, clock.now())) this.#perform(action, options)
    const at = this.machine.wakeAt
    if (at === this.#timer.at && input.type !== "timer") return
    this.#timer.cancel()
    const wake = (): void => this.feed({ type: "timer" })
    this.#timer = { at, cancel: Number.isFinite(at) ? clock.after(Math.max(0, at - clock.now()), wake) : () => {} }
  }

  onEvent(event: Event): void {
    // A reply streams as thousands of these, and none of them changes the machine's phase.
    if (event.type === "message.part.delta") this.machine.follow(event)
    else this.feed({ type: "event", event })
    if (event.type === "session.deleted")
      void this.stop({ outcome: "cancelled", reason: "Its session was deleted." }, { hostGone: true })
    if (event.type === "message.part.updated" && event.properties.part.type === "compaction")
      this.#onCompactionQueued?.()
  }

  /** Runs before each model call, a subagent's too, and throws if that call may not be made. */
  async admit(sessionID: string, stalls?: StallDetector): Promise<void> {
    this.feed({ type: "request", stalls, isRetry: this.#deps.registry.outage?.isRetry(sessionID) })
    if (this.#stopping) throw new Error(`The ${this.#deps.policy.kind} has stopped. ${(await this.#stopping).reason}`)
  }

  /** What to add to a request in the middle of a turn, once it is time to wrap up. */
  midTurnWrapUp(): string | undefined {
    if (this.compacting || this.machine.turn.calls === 0) return undefined
    return this.machine.meter.wrapUp(this.#deps.clock.now())
  }

  /** Adds a prompt to the running turn, which reads it at its next model call. */
  async addPrompt(prompt: Prompt): Promise<void> {
    await this.#deps.opencode.addMessage(this.task.sessionID, this.#message(prompt))
  }

  /** For a tool: changes the instructions, agent and model for the turn's next call, after a compaction if asked. */
  async steer(prompt: Prompt, compact = false): Promise<void> {
    const { task } = this
    await this.addPrompt(prompt)
    await this.#deps.save(task)
    if (compact) await this.#compact()
  }

  /** For the end of a tool call: compacts a context that has grown too large, if the task's limits say so. */
  async compactIfLarge(): Promise<void> {
    const { limits, spent } = this.task
    if (spent.context < (limits.compactAt ?? Number.POSITIVE_INFINITY)) return
    spent.context = 0
    await this.#compact()
  }

  async #compact(): Promise<void> {
    const { task } = this
    const { opencode, registry } = this.#deps
    const { model } = task.override ?? task.selection
    this.machine.stalls.expectCompaction()
    // `compact` resolves only when the turn ends, and the turn is waiting for this tool. So an event ends the wait.
    await new Promise<void>((resolve, reject) => {
      this.#onCompactionQueued = resolve
      opencode.compact(task.sessionID, registry.outage?.standIn(model) ?? model).then(resolve, reject)
    })
  }

  /** Stops the task once, however often it is called. */
  async stop(stop: Stop, options: StopOptions = {}): Promise<void> {
    this.feed({ type: "stop", stop, keepTurn: options.keepTurn }, options)
    await this.#stopping
  }

  /** Resolves when the policy has decided on the last finished turn. */
  decided(): Promise<void> {
    return this.#deciding
  }

  #message({ prompt, status }: Prompt): NewMessage {
    const parts = [
      { type: "text", text: status, metadata: { ...writtenBy("perks"), perksStatus: status } },
      { type: "text", text: prompt, synthetic: true, metadata: writtenBy("perks") },
    ]
    return { ...(this.task.override ?? this.task.selection), parts }
  }

  #perform(action: Action, options: StopOptions): void {
    const { opencode, policy, save } = this.#deps
    const fail = (error: unknown): Promise<void> =>
      this.stop({ outcome: "failed", reason: messageOf(error) }, { keepTurn: true })
    if (action.type === "stop") this.#stopping = this.#close(action.stop, action.abortTurn, options)
    if (action.type === "save") save(this.task).catch((error) => opencode.log("error", messageOf(error)))
    if (action.type === "send") opencode.startTurn(this.task.sessionID, this.#message(action.prompt)).catch(fail)
    if (action.type === "decide")
      this.#deciding = policy
        .decide(this.task, action.turn, { signal: this.signal, unsent: action.unsent })
        .then((next) => this.feed({ type: "decision", next }))
        .catch(fail)
  }

  async #close(given: Stop, abortTurn: boolean, options: StopOptions): Promise<Stop> {
    // What follows calls other code, which must find `#stopping` already set.
    await Promise.resolve()
    const checking = runningCheck(this.task)
    this.#control.abort()
    // A limit that is reached during a check is often the check's doing, as with a runner in watch mode.
    const check = await checking
    const isLimit = given.outcome === "budget" || given.outcome === "timed-out"
    const stop = check && isLimit ? { ...given, reason: `${given.reason} ${check.summary}.` } : given
    const { opencode, clock, close } = this.#deps
    if (abortTurn && !options.hostGone) await opencode.abort(this.task.sessionID).catch(() => {})
    if (abortTurn) this.machine.countTurn(this.machine.turn)
    this.machine.meter.updateTime(clock.now())
    await close(stop, options)
    return stop
  }
}

import { callHost, finishedCall, isUnattended, log, tokensOf } from "@agent-perks/builtin"
import type { Client, Event, EventOf } from "@agent-perks/core"
import type { OutcomeRecord } from "@agent-perks/outcomes"
import { messageOf, tailOf } from "@agent-perks/system"
import { msUntil, WRAP_UP_AT } from "./limits.ts"
import { Meter } from "./meter.ts"
import { excuseWait, isQuotaRetry, quotaWait } from "./quota.ts"
import { addHistory, type Program, type Prompt, type Run, type Stop } from "./run.ts"
import { sendPrompt } from "./speak.ts"
import { Treadmill } from "./treadmill.ts"
import { Turn } from "./turn.ts"

/** `running`: leave a running turn alone. `untold`: the user is being answered anyway. `gone`: make no call to the host. */
export type Manner = "running" | "untold" | "gone"

export interface Surroundings<State> {
  client: Client
  program: Program<State>
  save(run: Run<State>): Promise<void>
  /** Records, shows and announces the stop, and lets go of the session. */
  close(stop: Stop, manner?: Manner): Promise<OutcomeRecord>
}

/** How long a prompt of ours holds back for a message that somebody else has just sent. */
const GIVE_WAY_MS = 1000
const SAVE_MS = 100

/** One session while it is driven: follows its turns, holds its limits, and sends one prompt for each finished turn. */
export class Drive<State> {
  readonly run: Run<State>
  /** Whether the request being prepared is for a compaction's summary. */
  compacting = false
  /** The program's block of the system prompt, as the model last saw it. */
  shown: string | undefined
  readonly meter: Meter
  readonly #around: Surroundings<State>
  readonly #control = new AbortController()
  readonly #treadmill = new Treadmill()
  #turn = new Turn()
  #busy: boolean
  #sent: boolean
  #echoUntil = 0
  #pending: (Prompt & { endedAt: number; at: number }) | undefined
  #notBefore = 0
  #judging: Promise<void> = Promise.resolve()
  #stopping: Promise<OutcomeRecord> | undefined
  #nextPrompt: ReturnType<typeof setTimeout> | undefined
  #timeUp: ReturnType<typeof setTimeout> | undefined
  #compactionQueued: (() => void) | undefined

  constructor(run: Run<State>, around: Surroundings<State>, busy: boolean) {
    this.run = run
    this.#around = around
    this.#busy = busy
    // The command that starts a run goes on to prompt.
    this.#sent = !busy
    this.meter = new Meter(run)
    this.#turn.author = "perks"
    this.#watchClock()
  }

  /** Aborted when the run stops. */
  get signal(): AbortSignal {
    return this.#control.signal
  }

  /** Whether a prompt of ours is on its way, and its turn has yet to begin. */
  get expectsTurn(): boolean {
    return this.#sent
  }

  /** Hears that a message is about to be stored. Another's goes first; if no turn comes of it, ours follows. */
  prompted(author: "user" | "perks"): void {
    if (this.#turn.author !== "user") this.#turn.author = author
    if (author === "perks") return
    this.#notBefore = Date.now() + GIVE_WAY_MS
    this.#schedule()
  }

  /** Counts a model call, of this session or of a subagent's. */
  count(event: Event): void {
    const call = finishedCall(event)
    if (!call) return
    this.run.spent.tokens += tokensOf(call)
    this.run.spent.cost += call.cost
    if (call.sessionID === this.run.sessionID)
      this.run.spent.context = this.#turn.isSummary(call.messageID) ? 0 : tokensOf(call)
  }

  hear(event: Event): void {
    this.count(event)
    if (this.#busy) this.#turn.hear(event)
    if (this.#stopping) return
    if (event.type === "session.status") this.#hearStatus(event.properties.status)
    else if (event.type === "session.idle") this.#hearIdle()
    // A prompt that the host refuses starts no turn.
    else if (event.type === "session.error" && !this.#busy && this.#sent) this.#fail(event.properties.error)
    else if (event.type === "session.compacted") this.#treadmill.compacted(this.#turn)
    else if (event.type === "session.deleted")
      void this.stop({ outcome: "cancelled", reason: "Its session was deleted." }, "gone")
    else if (event.type === "message.part.updated" && event.properties.part.type === "compaction")
      this.#compactionQueued?.()
  }

  /** Runs before each model call, a subagent's too, and throws if none may be made. */
  async admit(turn: Turn = this.#turn): Promise<void> {
    const stop = this.meter.overLimit() ?? this.#treadmill.verdict(turn)
    if (!stop && !this.#stopping) return
    const { reason } = await this.stop(stop as Stop)
    throw new Error(`The ${this.#around.program.kind} has stopped. ${reason}`)
  }

  /** What to add to a request in the middle of a turn, once it is time to wrap up. */
  midTurnWrapUp(): string | undefined {
    if (this.compacting || this.#turn.calls === 0) return undefined
    return this.meter.wrapUp()
  }

  /** From a tool: changes the instructions, agent and model for the turn's next call, after a compaction if asked. */
  async steer(prompt: Prompt, compact = false): Promise<void> {
    const { client, save } = this.#around
    await sendPrompt(client, this.run, prompt, true)
    await save(this.run)
    if (!compact) return
    this.#treadmill.excuseCompaction()
    // The request ends only with the turn, which is waiting for us.
    await new Promise<unknown>((resolve, reject) => {
      this.#compactionQueued = () => resolve(undefined)
      const body = { ...(this.run.swap ?? this.run.voice).model, auto: true }
      callHost(client, "post", `/session/${this.run.sessionID}/summarize`, body).then(resolve, reject)
    })
  }

  /** Stops once, however often it is called, and ends a running turn. */
  stop(stop: Stop, manner?: Manner): Promise<OutcomeRecord> {
    this.#stopping ??= this.#stop(stop, manner)
    return this.#stopping
  }

  /** Resolves when the last finished turn has been judged. */
  judged(): Promise<void> {
    return this.#judging
  }

  async #stop(stop: Stop, manner?: Manner): Promise<OutcomeRecord> {
    clearTimeout(this.#nextPrompt)
    clearTimeout(this.#timeUp)
    const cutShort = this.#busy && manner !== "running"
    // What follows causes events, which must find `#stopping` set.
    await Promise.resolve()
    this.#control.abort()
    const { client, close } = this.#around
    if (cutShort && manner !== "gone") await client.session.abort({ path: { id: this.run.sessionID } }).catch(() => {})
    if (cutShort) this.#countTurn(this.#turn)
    this.meter.gauges()
    return close(stop, manner)
  }

  #countTurn({ lastWords }: Turn): void {
    this.run.spent.turns++
    if (lastWords) this.run.handoff = tailOf(lastWords, 4000)
  }

  /** Call it when the user has changed the limits. */
  limitsChanged(): void {
    if (this.meter.gauges()[0].share < WRAP_UP_AT) this.meter.wrapping = undefined
    this.#watchClock()
    this.#schedule()
  }

  /** Stops at the time limit, in the middle of a turn too. */
  #watchClock(): void {
    clearTimeout(this.#timeUp)
    const stop = this.meter.overLimit()
    if (stop) void this.stop(stop)
    else this.#timeUp = setTimeout(() => this.#watchClock(), msUntil(this.meter.gauges(), 1) + 1).unref()
  }

  #hearStatus(status: EventOf<"session.status">["properties"]["status"]): void {
    if (status.type === "idle") return
    this.#busy = true
    this.#sent = false
    clearTimeout(this.#nextPrompt)
    if (status.type !== "retry") return
    const wait = status.next - Date.now()
    if (isQuotaRetry(status.message, wait)) excuseWait(wait, this.run.limits, this.run.spent)
    const missed = this.meter.gauges().find((gauge) => gauge.msUntil && gauge.msUntil(1) < wait)
    if (!missed) return
    const reason = `The provider's next try, at ${new Date(status.next).toISOString()}, is past ${missed.limit}: ${status.message}`
    void this.stop({ outcome: missed.outcome, reason })
  }

  #hearIdle(): void {
    const now = Date.now()
    // An abort between turns shows only as one more idle, and so does the end of a failed turn.
    if (!this.#busy) return void (now > this.#echoUntil && this.#interrupted())
    const turn = this.#turn
    this.#turn = new Turn()
    this.#busy = false
    this.#echoUntil = now + (turn.error ? 2000 : 50)
    this.#notBefore = 0
    if (!turn.author && turn.calls === 0 && !turn.error) return void this.#schedule()
    this.#countTurn(turn)

    if (turn.error?.name === "MessageAbortedError" || (!turn.error && turn.ending === "tools")) this.#interrupted()
    else if (turn.error || turn.ending === "open") this.#failed(turn, now)
    else this.#judging = this.#judging.then(() => this.#judge(turn, now)).catch((error) => this.#fail(error))
  }

  #interrupted(): void {
    const { directory, sessionID } = this.run
    if (isUnattended(directory, sessionID)) void this.stop({ outcome: "interrupted", reason: "The run was stopped." })
    else void this.stop({ outcome: "paused", reason: "You interrupted it." })
  }

  #fail(error: unknown): void {
    void this.stop({ outcome: "failed", reason: messageOf(error) }, "running")
  }

  #failed({ error }: Turn, now: number): void {
    const waitMs = error && quotaWait(error, this.run.limits, this.run.spent)
    if (!waitMs) return void this.#fail(error ?? "The turn broke off with no answer. OpenCode's log has the cause.")
    const at = now + waitMs
    addHistory(this.run, `waiting for the quota until ${new Date(at).toISOString()}`)
    const prompt = this.#around.program.reminder(this.run)
    this.#pending = {
      prompt,
      status: "Resuming after the provider's quota reset",
      waitMs,
      free: true,
      endedAt: now,
      at,
    }
    this.#schedule()
    this.#save()
  }

  async #judge(turn: Turn, endedAt: number): Promise<void> {
    if (this.#stopping) return
    const unsent = this.#pending?.waitMs ? undefined : this.#pending
    this.#pending = undefined
    clearTimeout(this.#nextPrompt)
    const { meter, run } = this
    const { program } = this.#around
    const verdict = await program.judge(run, turn, { signal: this.signal, unsent })
    if (this.#stopping) return
    // The user has edited the work since the model saw it, so what it claims and what was checked is something else.
    const stale = "outcome" in verdict && verdict.outcome === "done" && this.shown && this.shown !== program.system(run)
    const next: Prompt | Stop = stale ? { prompt: program.reminder(run), status: "Going on after the edit" } : verdict
    // A handoff is short, which is no stall.
    if ("outcome" in next)
      return void (await this.stop((next.outcome === "stalled" && meter.wrappedUp()) || next, "running"))
    const stop = meter.wrappedUp() ?? this.#barring(next)
    if (stop) return void (await this.stop(stop, "running"))

    // A wait ends in time for the handoff.
    const waitMs = Math.min(next.waitMs ?? 0, msUntil(meter.gauges(), WRAP_UP_AT) + (Date.now() - endedAt) + 5)
    this.#pending = { ...next, endedAt, at: endedAt + waitMs }
    // A save waits for the disk, which must not hold up a prompt that is due. Sending it saves too.
    if (this.#schedule() > SAVE_MS) this.#save()
  }

  #barring({ free }: Prompt): Stop | undefined {
    return this.meter.overLimit() ?? (free ? undefined : this.meter.outOfTurns())
  }

  /** Gives the time until the next prompt. */
  #schedule(): number {
    clearTimeout(this.#nextPrompt)
    if (!this.#pending || this.#busy || this.#stopping) return Number.POSITIVE_INFINITY
    const { at, endedAt } = this.#pending
    const wait = Math.max(at, endedAt + this.run.limits.cooldownMs, this.#notBefore) - Date.now()
    this.#nextPrompt = setTimeout(() => this.#send().catch((error) => this.#fail(error)), Math.max(0, wait))
    return wait
  }

  async #send(): Promise<void> {
    const pending = this.#pending as Prompt
    const stop = this.#barring(pending)
    if (stop) return void (await this.stop(stop, "running"))
    this.#pending = undefined
    this.#sent = true
    this.#turn.author = "perks"
    const prompt = this.meter.charge(pending)
    addHistory(this.run, prompt.status)
    await sendPrompt(this.#around.client, this.run, prompt)
    // The host stores the prompt after it has answered us.
    setTimeout(() => this.#stopping || this.#save(), SAVE_MS).unref()
  }

  #save(): void {
    const { save, client } = this.#around
    save(this.run).catch((error) => log(client, "error", messageOf(error)))
  }
}

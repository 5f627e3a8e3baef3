import type { Allowance } from "@agent-perks/builtin"
import type { Event } from "@agent-perks/core"
import { finishedCall, spentBy } from "@agent-perks/opencode"
import { type Gauge, readGauges, type Since, WRAP_UP_AT, warningText, wrapUpText } from "./limits.ts"
import type { Prompt, Stop, TaskState } from "./task.ts"
import type { Turn } from "./turn.ts"

/** Reads one task against its own limits, and against those of the unattended run around it. */
export class Meter {
  /** The limit that the agent has been told to wrap up for. */
  wrappingUpFor: Gauge | undefined
  readonly #task: TaskState<unknown>
  readonly #allowance: Allowance
  readonly #since: Since
  readonly #waitedMs: () => number
  #updatedAt: number
  #credited: number

  /** `waitedMs` says how long the run has waited for its provider so far. The task's clock stops for that. */
  constructor(task: TaskState<unknown>, allowance: Allowance, now: number, waitedMs = (): number => 0) {
    this.#waitedMs = waitedMs
    this.#credited = waitedMs()
    this.#task = task
    this.#allowance = allowance
    this.#since = { at: now, cost: task.spent.cost }
    this.#updatedAt = now
  }

  /** Brings the time that the task has spent up to date. */
  updateTime(now: number): void {
    this.#task.spent.ms += now - this.#updatedAt
    this.#updatedAt = now
    const waited = this.#waitedMs()
    this.#task.spent.quotaMs += waited - this.#credited
    this.#credited = waited
  }

  /** Counts the model call that this event ends, if any. Only a call of the task's own `turn` sets the context's size. */
  countCall(event: Event, turn?: Turn): void {
    const used = spentBy(event)
    const { spent } = this.#task
    spent.tokens += used?.tokens ?? 0
    spent.cost += used?.cost ?? 0
    const call = finishedCall(event)
    if (turn && call) spent.context = turn.isSummary(call.messageID) ? 0 : (used?.tokens ?? 0)
  }

  /** How near each limit is, nearest first. */
  gauges(now: number): [Gauge, ...Gauge[]] {
    this.updateTime(now)
    return readGauges(this.#task.limits, this.#task.spent, this.#allowance, this.#since, now) as [Gauge]
  }

  overLimit(now: number): Stop | undefined {
    const [{ share, outcome, code, limit }] = this.gauges(now)
    return share >= 1 ? { outcome, code, reason: `It reached ${limit}.` } : undefined
  }

  /** The stop that keeps a prompt from being sent, if there is one. */
  limitReached({ free }: Prompt, now: number): Stop | undefined {
    const { limits, spent } = this.#task
    const outOfTurns = !free && limits.maxTurns !== undefined && spent.prompts >= limits.maxTurns
    const reason = `It reached the limit of ${limits.maxTurns} continuation${limits.maxTurns === 1 ? "" : "s"}.`
    return this.overLimit(now) ?? (outOfTurns ? { outcome: "budget", reason } : undefined)
  }

  /** What to tell the agent once it is time to wrap up. From then on, the task stops when the turn ends. */
  wrapUp(now: number): string | undefined {
    const [nearest] = this.gauges(now)
    if (nearest.share >= WRAP_UP_AT) this.wrappingUpFor ??= nearest
    return this.wrappingUpFor && wrapUpText(this.wrappingUpFor)
  }

  /** Calls a wrap-up off if the user has raised the limit. */
  reconsiderWrapUp(now: number): void {
    if (this.gauges(now)[0].share < WRAP_UP_AT) this.wrappingUpFor = undefined
  }

  /** Counts a prompt that is about to be sent, and adds to it how near the limits are. */
  charge({ prompt, status, free }: Prompt, now: number): Prompt {
    const { limits, spent } = this.#task
    if (!free) spent.prompts++
    const turnsLeft = (limits.maxTurns ?? Number.POSITIVE_INFINITY) - spent.prompts
    const warning = this.wrapUp(now) ?? warningText(this.gauges(now)[0], turnsLeft)
    const count = limits.maxTurns === undefined || free ? "" : ` (${spent.prompts} of ${limits.maxTurns})`
    return {
      status: `${status}${count}${this.wrappingUpFor ? ", wrapping up" : warning ? ", near a limit" : ""}`,
      prompt: [prompt, warning].filter(Boolean).join("\n\n"),
    }
  }

  /** The stop for a task whose agent has been told to wrap up. */
  wrappedUp(): Stop | undefined {
    const gauge = this.wrappingUpFor
    return gauge && { outcome: gauge.outcome, code: gauge.code, reason: `It wrapped up near ${gauge.limit}.` }
  }
}

import { allowanceOf } from "@agent-perks/builtin"
import { type Gauge, readGauges, type Since, WRAP_UP_AT, warningText, wrapUpText } from "./limits.ts"
import type { Prompt, Run, Stop } from "./run.ts"

/** Reads one run against its own limits, and against those of the unattended run around it. */
export class Meter {
  /** The limit that the agent has been told to wrap up for. */
  wrapping: Gauge | undefined
  readonly #run: Run<unknown>
  readonly #outer = allowanceOf()
  readonly #since: Since
  #clocked = Date.now()

  constructor(run: Run<unknown>) {
    this.#run = run
    this.#since = { at: this.#clocked, cost: run.spent.cost }
  }

  /** Brings the run's clock up to date, and reads the limits, nearest first. */
  gauges(): [Gauge, ...Gauge[]] {
    const { limits, spent } = this.#run
    const now = Date.now()
    spent.ms += now - this.#clocked
    this.#clocked = now
    return readGauges(limits, spent, this.#outer, this.#since, now) as [Gauge]
  }

  overLimit(): Stop | undefined {
    const [{ share, outcome, limit }] = this.gauges()
    return share >= 1 ? { outcome, reason: `It reached ${limit}.` } : undefined
  }

  /** A stop if no further prompt may count against the limit of turns. */
  outOfTurns(): Stop | undefined {
    const { limits, spent } = this.#run
    if (limits.maxTurns === undefined || spent.prompts < limits.maxTurns) return undefined
    return { outcome: "budget", reason: `It reached the limit of ${limits.maxTurns} continuations.` }
  }

  /** What to tell the agent once it is time to wrap up. From then on, the run stops when the turn ends. */
  wrapUp(): string | undefined {
    const [nearest] = this.gauges()
    if (nearest.share >= WRAP_UP_AT) this.wrapping ??= nearest
    return this.wrapping && wrapUpText(this.wrapping)
  }

  /** Counts a prompt that is about to be sent, and adds to it how near the limits are. */
  charge({ prompt, status, free }: Prompt): Prompt {
    const { limits, spent } = this.#run
    if (!free) spent.prompts++
    const turnsLeft = (limits.maxTurns ?? Number.POSITIVE_INFINITY) - spent.prompts
    const warning = this.wrapUp() ?? warningText(this.gauges()[0], turnsLeft)
    const count = limits.maxTurns === undefined || free ? "" : ` (${spent.prompts} of ${limits.maxTurns})`
    return {
      status: `${status}${count}${this.wrapping ? ", wrapping up" : warning ? ", near a limit" : ""}`,
      prompt: [prompt, warning].filter(Boolean).join("\n\n"),
    }
  }

  wrappedUp(): Stop | undefined {
    return this.wrapping && { outcome: this.wrapping.outcome, reason: `It wrapped up near ${this.wrapping.limit}.` }
  }
}

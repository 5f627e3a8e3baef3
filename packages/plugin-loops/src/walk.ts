import type { HostGet } from "@agent-perks/builtin"
import { hint } from "@agent-perks/config"
import type { Client } from "@agent-perks/core"
import { type Drive, runCheck } from "@agent-perks/driver"
import { type Cast, castStep, catalogOf } from "./catalog.ts"
import { reminder, stepLabel } from "./prompts.ts"
import type { Reviewer } from "./review.ts"
import { isReview, type Step } from "./settings.ts"
import { gateBetween, type Loop, type State, workBefore } from "./state.ts"

const ALL_DONE = "Its last step is done."
const KEPT_FINDINGS = 3
const KEPT_PATH = 300

function addToPath({ path }: State, entry: string): void {
  path.push(entry)
  if (path.length > KEPT_PATH) path.splice(0, 2, "…")
}

/** Makes a working step the current one. */
export function settleIn(loop: Pick<Loop, "state" | "swap">, index: number, { voice, briefing }: Cast): void {
  const step = loop.state.steps[index] as Step
  Object.assign(loop.state, { at: index, briefing, nudges: 0 })
  loop.swap = step.agent || step.model_swap ? voice : undefined
  addToPath(loop.state, step.name)
}

/** One move of a loop, made inside a tool call. Each method gives the text that the model gets back. */
export class Walk {
  readonly #drive: Drive<State>
  readonly #state: State
  readonly #reviewer: Reviewer
  readonly #signal: AbortSignal
  readonly #get: HostGet

  constructor(drive: Drive<State>, client: Client, reviewer: Reviewer, abort: AbortSignal) {
    this.#drive = drive
    this.#state = drive.run.state
    this.#reviewer = reviewer
    this.#signal = AbortSignal.any([abort, drive.signal])
    this.#get = catalogOf(client)
  }

  async next(name?: string): Promise<string> {
    const { steps, at } = this.#state
    const names = steps.map((step) => step.name)
    const to = name ? names.indexOf(name) : at + 1
    if (name && to < 0) throw new Error(`There is no step "${name}"; ${hint(name, names)}`)
    const gate = gateBetween(steps, at, to)
    if (gate) throw new Error(`The step "${gate.name}" cannot be skipped. Go there first.`)
    return (to > at ? await this.#refusedByCheck() : undefined) ?? this.#enter(to)
  }

  async done(summary: string | undefined, blocked: boolean): Promise<string> {
    const { steps, at } = this.#state
    if (blocked) return this.#end("blocked", summary || `The agent is stuck at ${stepLabel(this.#state)}.`)
    // An agent that is told to wrap up may take this for the way to do so. The loop then stops at its limit.
    if (this.#drive.meter.wrapping && at < steps.length - 1)
      return `The loop is not done, and pauses at ${stepLabel(this.#state)}. End your reply with the handoff, and call no tool.`
    const refusal = await this.#refusedByCheck()
    if (refusal) return refusal
    const gate = gateBetween(steps, at, steps.length)
    if (gate)
      return this.#end("needs-you", `The agent ended the loop before the step "${gate.name}". ${summary ?? ""}`.trim())
    return this.#end(
      "done",
      summary || (at === steps.length - 1 ? ALL_DONE : `The agent ended it at ${stepLabel(this.#state)}.`),
    )
  }

  /** Counts a visit, unless the step has had all of its own. */
  #visit(index: number): boolean {
    const { visits, steps } = this.#state
    if ((visits[index] ?? 0) >= (steps[index] as Step).max_visits) return false
    visits[index] = (visits[index] ?? 0) + 1
    return true
  }

  /** Stops without another model call. Not awaited, because stopping ends the turn that this tool call is part of. */
  #needsYou(reason: string): string {
    void this.#drive.stop({ outcome: "needs-you", reason })
    return `The loop has stopped and needs the user. ${reason}`
  }

  #capped({ name, max_visits }: Step, why = ""): string {
    return this.#needsYou(
      `The step "${name}" has had its ${max_visits} visit${max_visits === 1 ? "" : "s"}. ${why}`.trim(),
    )
  }

  #end(outcome: NonNullable<State["ending"]>["outcome"], reason: string): string {
    this.#state.ending = { outcome, reason }
    return `${outcome === "needs-you" ? `${reason} It does not count as done. ` : ""}${reminder(this.#drive.run)}`
  }

  async #refusedByCheck(): Promise<string | undefined> {
    const { steps, at } = this.#state
    const step = steps[at]
    if (!step?.check) return undefined
    const { passed, verdict, report } = await runCheck(step.check, this.#drive.run.directory, this.#signal)
    if (passed) return undefined
    addToPath(this.#state, `${step.name} (check failed)`)
    if (!this.#visit(at)) return this.#capped(step, `${verdict}.`)
    return `The loop stays at "${step.name}", because its check failed. Mend the cause, not the check, then try again.\n\n${report}`
  }

  async #enter(index: number, news = ""): Promise<string> {
    const { run } = this.#drive
    const step = this.#state.steps[index]
    if (!step) return [news, this.#end("done", ALL_DONE)].filter(Boolean).join("\n\n")
    const cast = await castStep(this.#get, step, run.voice)
    if (!this.#visit(index)) return this.#capped(step, news)
    if (isReview(step)) return this.#review(index, step, cast)

    settleIn(run, index, { ...cast, briefing: [news, cast.briefing].filter(Boolean).join("\n\n") })
    const status = `Loop ${run.name}: ${stepLabel(this.#state)}`
    await this.#drive.steer({ status, prompt: reminder(run) }, Boolean(step.compaction))
    return `The loop is now at ${stepLabel(this.#state)}. Its instructions follow.`
  }

  async #review(index: number, step: Step, cast: Cast): Promise<string> {
    const state = this.#state
    const check = step.check ? await runCheck(step.check, this.#drive.run.directory, this.#signal) : undefined
    const { verdict, text } =
      check && !check.passed
        ? { verdict: "changes", text: check.report }
        : await this.#reviewer.review(this.#drive.run, cast, this.#get, this.#signal)
    addToPath(state, `${step.name} (${{ approve: "approved", changes: "changes asked" }[verdict] ?? "no verdict"})`)
    if (verdict === "none") return this.#needsYou(`The reviewer gave no verdict, twice: ${text}`)
    if (verdict === "approve")
      return this.#enter(index + 1, `The review "${step.name}" approved the work. ${text}`.trim())

    state.findings = [...state.findings, text].slice(-KEPT_FINDINGS)
    const news = `The review "${step.name}" asks for changes, to be made first:\n${text}`
    // Nobody could approve the next round, so it is not paid for.
    if ((state.visits[index] ?? 0) >= step.max_visits) return this.#capped(step, news)
    return this.#enter(workBefore(state.steps, index), news)
  }
}

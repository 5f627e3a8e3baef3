import type { BuiltinContext } from "@agent-perks/builtin"
import { hint } from "@agent-perks/config"
import { checkTask, type SessionController, type TaskCheck } from "@agent-perks/driver"
import { reminder, stepLabel } from "./prompts.ts"
import { type ResolvedStep, resolveStep } from "./resolve-step.ts"
import type { Reviewer } from "./review.ts"
import { isReview, type Step } from "./settings.ts"
import { gateBetween, type Loop, type State, workBefore } from "./state.ts"

export const ALL_DONE = "Its last step is done."
const KEPT_FINDINGS = 3
const KEPT_PATH = 300

function addToPath({ path }: State, entry: string): void {
  path.push(entry)
  if (path.length > KEPT_PATH) path.splice(0, 2, "…")
}

/** Makes a working step the current one. */
export function enterStep(
  loop: Pick<Loop, "state" | "override">,
  index: number,
  { selection, briefing }: ResolvedStep,
): void {
  const step = loop.state.steps[index] as Step
  Object.assign(loop.state, { at: index, briefing, nudges: 0 })
  loop.override = step.agent || step.model_swap ? selection : undefined
  addToPath(loop.state, step.name)
}

/** One move of a loop, made inside a tool call. Each method returns the text that the model gets back. */
export class StepTransition {
  readonly #controller: SessionController<State>
  readonly #state: State
  readonly #reviewer: Reviewer
  readonly #signal: AbortSignal
  readonly #context: BuiltinContext

  constructor(controller: SessionController<State>, context: BuiltinContext, reviewer: Reviewer, abort: AbortSignal) {
    this.#controller = controller
    this.#state = controller.task.state
    this.#reviewer = reviewer
    this.#signal = AbortSignal.any([abort, controller.signal])
    this.#context = context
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
    if (this.#controller.isWrappingUp && at < steps.length - 1)
      return `The loop is not done, and pauses at ${stepLabel(this.#state)}. End your reply with the handoff, and call no tool.`
    const refusal = await this.#refusedByCheck()
    if (refusal) return refusal
    const gate = gateBetween(steps, at, steps.length)
    if (gate)
      return this.#end(
        "needs-you",
        `The agent ended the loop before the step "${gate.name}".${summary ? ` It said: "${summary}"` : ""}`,
      )
    return this.#end(
      "done",
      summary || (at === steps.length - 1 ? ALL_DONE : `The agent ended it at ${stepLabel(this.#state)}.`),
    )
  }

  /** Counts a visit, unless the step has reached its `max_visits`. */
  #visit(index: number): boolean {
    const { visits, steps } = this.#state
    if ((visits[index] ?? 0) >= (steps[index] as Step).max_visits) return false
    visits[index] = (visits[index] ?? 0) + 1
    return true
  }

  /** Stops without another model call. Not awaited, because stopping ends the turn that this tool call is part of. */
  #needsYou(reason: string): string {
    void this.#controller.stop({ outcome: "needs-you", reason })
    return `The loop has stopped and needs the user. ${reason}`
  }

  #outOfVisits({ name, max_visits }: Step, why = ""): string {
    return this.#needsYou(
      `The step "${name}" has had its ${max_visits} visit${max_visits === 1 ? "" : "s"}. ${why}`.trim(),
    )
  }

  #end(outcome: NonNullable<State["ending"]>["outcome"], reason: string): string {
    this.#state.ending = { outcome, reason }
    return `${outcome === "needs-you" ? `${reason} It does not count as done. ` : ""}${reminder(this.#controller.task)}`
  }

  async #check(command: string): Promise<TaskCheck> {
    return checkTask(this.#controller.task, command, this.#context.config, this.#signal)
  }

  async #refusedByCheck(): Promise<string | undefined> {
    const { steps, at } = this.#state
    const step = steps[at]
    if (!step?.check) return undefined
    const { passed, summary, report } = await this.#check(step.check)
    if (passed) return undefined
    addToPath(this.#state, `${step.name} (check failed)`)
    if (!this.#visit(at)) return this.#outOfVisits(step, `${summary}.`)
    return `The loop stays at "${step.name}", because its check failed. Fix the cause, not the check, then try again.\n\n${report}`
  }

  async #enter(index: number, feedback = ""): Promise<string> {
    const { task } = this.#controller
    const step = this.#state.steps[index]
    if (!step) return [feedback, this.#end("done", ALL_DONE)].filter(Boolean).join("\n\n")
    const resolved = await resolveStep(this.#context.opencode, step, task.selection)
    if (!this.#visit(index)) return this.#outOfVisits(step, feedback)
    if (isReview(step)) return this.#review(index, step, resolved)

    enterStep(task, index, { ...resolved, briefing: [feedback, resolved.briefing].filter(Boolean).join("\n\n") })
    const status = `Loop ${task.name}: ${stepLabel(this.#state)}`
    await this.#controller.steer({ status, prompt: reminder(task) }, Boolean(step.compaction))
    return `The loop is now at ${stepLabel(this.#state)}. Its instructions follow.`
  }

  async #review(index: number, step: Step, resolved: ResolvedStep): Promise<string> {
    const state = this.#state
    let check: TaskCheck | undefined
    for (const command of [step.check, state.check])
      if (command && check?.passed !== false) check = await this.#check(command)
    const failed = check?.passed === false ? check : undefined
    const { verdict, text } = failed
      ? { verdict: "failed", text: failed.report }
      : await this.#reviewer.review(this.#controller.task, resolved, this.#signal)
    addToPath(
      state,
      `${step.name} (${{ approve: "approved", changes: "changes asked", failed: "check failed" }[verdict] ?? "no verdict"})`,
    )
    if (verdict === "empty") return this.#needsYou(text)
    if (verdict === "none") return this.#needsYou(`The reviewer gave no verdict, twice: ${text}`)
    if (verdict === "approve")
      return this.#enter(index + 1, `The review "${step.name}" approved the work. ${text}`.trim())

    state.findings = [...state.findings, text].slice(-KEPT_FINDINGS)
    const feedback = failed
      ? `The check before "${step.name}" failed. Fix the cause, not the check:\n${text}`
      : `The review "${step.name}" asks for changes, to be made first:\n${text}`
    // The review has no visit left in which to approve another round of work, so that round is not started.
    if ((state.visits[index] ?? 0) >= step.max_visits) return this.#outOfVisits(step, feedback)
    return this.#enter(workBefore(state.steps, index), feedback)
  }
}

import type { BuiltinContext } from "@agent-perks/builtin"
import { hint } from "@agent-perks/config"
import type { Driver, SessionController } from "@agent-perks/driver"
import { type AgentSelection, slash } from "@agent-perks/opencode"
import { type ResolvedStep, resolveStep } from "./resolve-step.ts"
import { git } from "./review.ts"
import { isReview, type Settings } from "./settings.ts"
import type { Loop, State } from "./state.ts"
import { enterStep } from "./transition.ts"

export interface Loops extends BuiltinContext {
  settings: Settings
  driver: Driver<State>
}

export interface Start {
  sessionID: string
  selection: AgentSelection
  name: string
  task: string
  /** Only a person's command may give this, since it is run with no permission asked. */
  check?: string
  /** What flags have given in place of the settings. */
  limits?: Record<string, number>
  /** Whether to enter the first step at once. A step that compacts can be entered only from a tool call. */
  enter: boolean
}

const MAX_TASK = 20_000

/** Checks everything that the loop names against the host, and only then starts it. */
export async function startLoop(
  { opencode, directory, settings, driver }: Loops,
  { sessionID, selection, name, task, check, limits: given, enter }: Start,
): Promise<SessionController<State>> {
  const { definitions } = settings
  const definition = Object.hasOwn(definitions, name) ? definitions[name] : undefined
  if (!definition) throw new Error(`There is no loop "${name}"; ${hint(name, Object.keys(definitions))}`)
  if (!task) throw new Error(`Say what the loop is to do: ${slash("loop")} ${name} <task>`)
  if (task.length > MAX_TASK)
    throw new Error(`A task holds at most ${MAX_TASK} characters. Put the rest in a file, and name it.`)
  const { steps, max_minutes, max_cost, max_nudges } = { ...settings, ...definition, ...given }
  const [first] = await Promise.all(steps.map((step) => resolveStep(opencode, step, selection)))

  const loop: Pick<Loop, "state" | "override"> = {
    state: {
      task,
      check,
      steps,
      at: -1,
      briefing: "",
      visits: steps.map(() => 0),
      nudges: 0,
      path: [],
      findings: [],
      maxNudges: max_nudges,
      base: steps.some(isReview) ? await git(directory, "rev-parse", "--verify", "HEAD") : undefined,
    },
  }
  if (enter && !steps[0]?.compaction) {
    loop.state.visits[0] = 1
    enterStep(loop, 0, first as ResolvedStep)
  }
  const limits = {
    maxMinutes: max_minutes,
    maxCost: max_cost,
    cooldownMs: settings.cooldown_ms,
    quotaMinutes: 0,
  }
  return driver.start({ ...loop, sessionID, selection, name, limits })
}

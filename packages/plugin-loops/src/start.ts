import type { Voice } from "@agent-perks/builtin"
import { hint } from "@agent-perks/config"
import type { Client } from "@agent-perks/core"
import type { Drive, Driver } from "@agent-perks/driver"
import { type Cast, castStep, catalogOf } from "./catalog.ts"
import { git } from "./review.ts"
import { isReview, type Settings } from "./settings.ts"
import type { Loop, State } from "./state.ts"
import { settleIn } from "./walk.ts"

export interface Loops {
  client: Client
  directory: string
  settings: Settings
  driver: Driver<State>
}

export interface Start {
  sessionID: string
  voice: Voice
  name: string
  task: string
  /** Whether to be in the first step already, where that takes no tool call. */
  enter: boolean
}

const MAX_TASK = 20_000

/** Checks everything that the loop names against the host, and only then starts it. */
export async function startLoop(
  { client, directory, settings, driver }: Loops,
  { sessionID, voice, name, task, enter }: Start,
): Promise<Drive<State>> {
  const { definitions } = settings
  const definition = Object.hasOwn(definitions, name) ? definitions[name] : undefined
  if (!definition) throw new Error(`There is no loop "${name}"; ${hint(name, Object.keys(definitions))}`)
  if (!task) throw new Error(`Say what the loop is to do: /loop ${name} <task>`)
  if (task.length > MAX_TASK)
    throw new Error(`A task holds at most ${MAX_TASK} characters. Put the rest in a file, and name it.`)
  const { steps } = definition
  const get = catalogOf(client)
  const [first] = await Promise.all(steps.map((step) => castStep(get, step, voice)))

  const loop: Pick<Loop, "state" | "swap"> = {
    state: {
      ...{ task, steps, at: -1, briefing: "", visits: steps.map(() => 0), nudges: 0, path: [], findings: [] },
      maxNudges: definition.max_nudges ?? settings.max_nudges,
      base: steps.some(isReview) ? await git(directory, "rev-parse", "--verify", "HEAD") : undefined,
    },
  }
  if (enter && !steps[0]?.compaction) {
    loop.state.visits[0] = 1
    settleIn(loop, 0, first as Cast)
  }
  const limits = {
    maxMinutes: definition.max_minutes ?? settings.max_minutes,
    maxCost: definition.max_cost ?? settings.max_cost,
    cooldownMs: settings.cooldown_ms,
    quotaMinutes: 0,
  }
  return driver.start({ ...loop, sessionID, voice, name, limits })
}

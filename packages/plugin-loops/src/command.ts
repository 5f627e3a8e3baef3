import { checkLimits, type Flagged, flagsOf, parseFlags } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import {
  authorOf,
  type CommandCall,
  type CommandPrompt,
  commandOf,
  type SlashCommand,
  slash,
} from "@agent-perks/opencode"
import { describe, listLoops, REOPENED, reminder } from "./prompts.ts"
import { resolveStep } from "./resolve-step.ts"
import { isReview, type Step, settingsSchema, VERBS } from "./settings.ts"
import { type Loops, startLoop } from "./start.ts"
import { type Loop, workBefore } from "./state.ts"
import { enterStep } from "./transition.ts"

const usage = (): string =>
  [
    `${slash("loop")} <name> <task> [--check "<command>"]`,
    `${slash("loop")} list | status | stop | resume`,
    `Flags: ${flagsOf("loop").join(" ")}`,
  ].join("\n")

export function readFlags(args: string): Flagged {
  const flagged = parseFlags("loop", args)
  if (flagged.check === "") throw new Error('Put the command of --check in quotes: --check "npm test"')
  checkLimits(flagged, settingsSchema.shape)
  return flagged
}

/** Puts a loop that is done back to the work before its last review, so that further work is reviewed and checked too. */
async function reopen({ opencode }: Loops, loop: Loop): Promise<void> {
  const { steps, at } = loop.state
  const review = steps.findLastIndex(isReview)
  const index = review < 0 ? at : workBefore(steps, review)
  Object.assign(loop.state, { ending: undefined, visits: steps.map((_, each) => Number(each === index)) })
  enterStep(loop, index, await resolveStep(opencode, steps[index] as Step, loop.selection))
}

export function loopCommand(loops: Loops): SlashCommand {
  const { driver, settings } = loops

  async function run({ sessionID, args, selection }: CommandCall): Promise<string | CommandPrompt> {
    const [, word = "help", task = ""] = /^(\S+)\s*(.*)$/s.exec(args) ?? []
    const verb = word.toLowerCase()
    if (!VERBS.includes(verb)) {
      const { text, ...flags } = readFlags(task)
      const { task: loop } = await startLoop(loops, {
        sessionID,
        selection,
        name: word,
        task: text,
        check: loops.run.check || undefined,
        ...flags,
        enter: true,
      })
      return { prompt: reminder(loop), selection: loop.override }
    }
    if (verb === "help") return `${usage()}\n\n${listLoops(settings.definitions)}`
    if (verb === "list") return listLoops(settings.definitions)

    const loop = await driver.find(sessionID)
    if (verb === "status") return loop ? describe(loop) : `This session has had no loop. See ${slash("loop")} list.`
    const reopens = loops.run.unattended && verb === "resume" && loop?.stop?.outcome === "done"
    if (!loop || (loop.status === "ended" && !reopens)) throw new Error(`There is no loop to ${verb}.`)
    if (verb === "resume") {
      const { check = loops.run.check || loop.state.check, limits: given } = readFlags(task)
      const { max_minutes: maxMinutes = loop.limits.maxMinutes, max_cost: maxCost = loop.limits.maxCost } = given
      const maxNudges = given.max_nudges ?? loop.state.maxNudges
      if (reopens) await reopen(loops, loop)
      // A person has looked at it, so a loop that hit a cap gets its visits afresh.
      const visits =
        loop.stop?.outcome === "needs-you"
          ? loop.state.visits.map((_, index) => Number(index === loop.state.at))
          : loop.state.visits
      const ending = loop.state.ending?.outcome === "done" ? loop.state.ending : undefined
      const { task: resumed } = await driver.resume(
        {
          ...loop,
          limits: { ...loop.limits, maxMinutes, maxCost },
          state: { ...loop.state, check, maxNudges, visits, ending, nudges: 0 },
        },
        selection,
      )
      // The user may have changed the model, perhaps because it failed, and a step that swaps only the agent follows that.
      const step = resumed.state.steps[resumed.state.at]
      if (step && resumed.override)
        resumed.override = await resolveStep(loops.opencode, step, resumed.selection).then(
          ({ selection }) => selection,
          () => resumed.override,
        )
      const prompt = reopens ? `${REOPENED}\n\n${reminder(resumed)}` : reminder(resumed)
      return { prompt, selection: resumed.override ?? resumed.selection }
    }
    if (loop.status === "active") await driver.stop(loop, "paused")
    return `Loop stopped. Go on with ${slash("loop")} resume, or start another.`
  }

  return { description: "take a task through a loop's steps (also: list, status, stop, resume)", run }
}

/** `perks reply` sends the user's words beside `resume`. They join the task, or a reviewer would take them for work that nobody asked for. */
export function replyHooks({ driver }: Loops): Hooks {
  return {
    async "chat.message"({ sessionID }, { parts }) {
      const loop = commandOf(parts)?.args === "resume" && driver.driving(sessionID)?.task
      for (const part of parts)
        if (loop && part.type === "text" && !part.synthetic && !commandOf([part]) && authorOf(part) === "user")
          loop.state.task += `\n\nThe user has since added: ${part.text}`
    },
  }
}

import { type CommandCall, type CommandPrompt, type SlashCommand, slash } from "@agent-perks/opencode"
import { describe, listLoops, reminder } from "./prompts.ts"
import { resolveStep } from "./resolve-step.ts"
import { VERBS } from "./settings.ts"
import { type Loops, startLoop } from "./start.ts"

const usage = (): string =>
  `${slash("loop")} <name> <task> [--check "<command>"]\n${slash("loop")} list | status | stop | resume`

const CHECK = /(?<=^|\s)(?:--|—)check(?:=|\s+)(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|“([^”]*)”|([^\s"'“]+)$)(?=\s|$)/s

/** Takes `--check` out of the task. An unquoted command must be the last word, or its end would be a guess. */
export function takeCheck(text: string): { task: string; check?: string } {
  const [flag, double, ...others] = CHECK.exec(text) ?? []
  const task = flag ? text.replace(CHECK, "").trim() : text
  const check = (double?.replace(/\\(["\\])/g, "$1") ?? others.find(Boolean))?.trim()
  if ((flag && !check) || /(^|\s)(--|—)check(=|\s|$)/.test(task))
    throw new Error(
      'Give --check once, with its command in quotes: --check "npm test". To only mention it, put it in backticks.',
    )
  return { task, check }
}

export function loopCommand(loops: Loops): SlashCommand {
  const { driver, settings } = loops

  async function run({ sessionID, args, selection }: CommandCall): Promise<string | CommandPrompt> {
    const [, word = "help", task = ""] = /^(\S+)\s*(.*)$/s.exec(args) ?? []
    const verb = word.toLowerCase()
    if (!VERBS.includes(verb)) {
      const { task: loop } = await startLoop(loops, {
        sessionID,
        selection,
        name: word,
        ...takeCheck(task),
        enter: true,
      })
      return { prompt: reminder(loop), selection: loop.override }
    }
    if (verb === "help") return `${usage()}\n\n${listLoops(settings.definitions)}`
    if (verb === "list") return listLoops(settings.definitions)

    const loop = await driver.find(sessionID)
    if (verb === "status") return loop ? describe(loop) : `This session has had no loop. See ${slash("loop")} list.`
    if (!loop || loop.status === "ended") throw new Error(`There is no loop to ${verb}.`)
    if (verb === "resume") {
      // A person has looked at it, so a loop that hit a cap gets its visits afresh.
      const visits =
        loop.stop?.outcome === "needs-you"
          ? loop.state.visits.map((_, index) => Number(index === loop.state.at))
          : loop.state.visits
      const ending = loop.state.ending?.outcome === "done" ? loop.state.ending : undefined
      const { task: resumed } = await driver.resume(
        { ...loop, state: { ...loop.state, visits, ending, nudges: 0 } },
        selection,
      )
      // The user may have changed the model, perhaps because it failed, and a step that swaps only the agent follows that.
      const step = resumed.state.steps[resumed.state.at]
      if (step && resumed.override)
        resumed.override = await resolveStep(loops.opencode, step, resumed.selection).then(
          ({ selection }) => selection,
          () => resumed.override,
        )
      return { prompt: reminder(resumed), selection: resumed.override ?? resumed.selection }
    }
    if (loop.status === "active") await driver.stop(loop, "paused")
    return `Loop stopped. Go on with ${slash("loop")} resume, or start another.`
  }

  return { description: "take a task through a loop's steps (also: list, status, stop, resume)", run }
}

import { checkLimits, type Flagged, flagsOf, parseFlags, suggest } from "@agent-perks/config"
import { type Driver, describeProgress, describeStatus } from "@agent-perks/driver"
import { type CommandCall, type CommandPrompt, type SlashCommand, slash } from "@agent-perks/opencode"
import { ANSWERED, BEGIN, REOPENED, reminder } from "./prompts.ts"
import { limitsOf, type Settings, settingsSchema } from "./settings.ts"
import { freshCounters, type Goal, type State } from "./state.ts"

const VERBS = ["status", "history", "pause", "resume", "clear", "edit", "help"]
/** Other words that people type for the verbs. Taking one of them for a new goal would spend money. */
const SYNONYMS: Record<string, string> = {
  stop: "pause",
  cancel: "clear",
  continue: "resume",
  list: "status",
  show: "status",
}

const usage = (): string =>
  [
    `${slash("goal")} <condition> [--check "<command>"]   work until the condition is met`,
    `${slash("goal")} status | history | pause | resume [<your answer>] | clear`,
    `${slash("goal")} edit [<condition>] [flags]`,
    `Flags: ${flagsOf("goal").join(" ")}`,
  ].join("\n")

function describe(goal: Goal): string {
  const { check, waitMs } = goal.state
  const waiting = goal.status === "active" && waitMs > 0 ? `, waiting ${Math.round(waitMs / 1000)} s` : ""
  return [
    `Goal ${describeStatus(goal)}${waiting}: ${goal.name}`,
    ...(check ? [`Check: ${check}`] : []),
    ...describeProgress(goal),
  ].join("\n")
}

export interface CommandSetup {
  defaults: Settings
  /** Whether the settings name `max_tokens`. */
  tokensChosen: boolean
  unattended: boolean
  /** The check of the run that the goal is part of. */
  check?: string
}

export function goalCommand(driver: Driver<State>, setup: CommandSetup): SlashCommand {
  function revise(name: string, state: State, parsed: Flagged): Pick<Goal, "name" | "state" | "limits"> {
    const { check = setup.check ?? state.check } = parsed
    const settings = { ...state.settings, ...checkLimits(parsed, settingsSchema.shape) }
    const failure = check === state.check ? state.failure : undefined
    const tokensChosen = state.tokensChosen || "max_tokens" in parsed.limits
    return {
      name,
      // Nobody is there to compact the session and resume, so by default an unattended goal does that by itself.
      limits: limitsOf(settings, setup.unattended && !tokensChosen),
      state: { ...freshCounters(), settings, tokensChosen, check: check || undefined, failure },
    }
  }

  async function start({ sessionID, selection }: CommandCall, parsed: Flagged): Promise<CommandPrompt> {
    const { text } = parsed
    if (!text) throw new Error(`Say what the goal is.\n${usage()}`)
    const meant = /^\w+$/.test(text) && suggest(text, VERBS)
    if (meant) throw new Error(`Did you mean ${slash("goal")} ${meant}?`)
    if (driver.driving(sessionID))
      throw new Error(
        `A goal is already running here. Change it with ${slash("goal")} edit, or end it with ${slash("goal")} clear.`,
      )
    const state = { ...freshCounters(), settings: setup.defaults, tokensChosen: setup.tokensChosen }
    await driver.start({ sessionID, selection, ...revise(text, state, parsed) })
    return { prompt: BEGIN }
  }

  async function run(call: CommandCall): Promise<string | CommandPrompt> {
    const parsed = parseFlags("goal", /^(--help|-h)$/.test(call.args) ? "help" : call.args || "status")
    const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(parsed.text) ?? []
    const lower = word.toLowerCase()
    const verb = Object.hasOwn(SYNONYMS, lower) ? SYNONYMS[lower] : VERBS.find((known) => known === lower)
    const found = verb ? await driver.find(call.sessionID) : undefined
    // `perks reply` to a goal that is done goes on with that goal, so that its check runs on the further work too.
    const reopens = setup.unattended && verb === "resume" && !rest && found?.stop?.outcome === "done"
    const open = found?.status === "ended" && !reopens ? undefined : found
    // "clear the cache" is a goal, and so is "edit the README" unless it would replace one that is open.
    if (!verb || (rest && !open)) return start(call, parsed)
    if (rest && verb !== "edit" && verb !== "resume")
      throw new Error(
        `${slash("goal")} ${verb} takes no text. To set this as a new goal, end the present one with ${slash("goal")} clear.`,
      )

    if (verb === "help") return usage()
    if (verb === "history")
      return (
        found?.history.map(({ at, text }) => `${new Date(at).toLocaleString("sv")}  ${text}`).join("\n") ??
        "This session has had no goal."
      )
    if (verb === "status")
      return found && found.stop?.outcome !== "cancelled" ? describe(found) : `No goal is set.\n${usage()}`
    if (!open) throw new Error(`There is no goal to ${verb}.`)

    if (verb === "resume") {
      const { task: goal } = await driver.resume({ ...open, ...revise(open.name, open.state, parsed) }, call.selection)
      return { prompt: (reopens ? [REOPENED] : [rest && ANSWERED, reminder(goal)]).filter(Boolean).join("\n\n") }
    }
    if (verb === "edit") {
      if (call.args.toLowerCase() === verb) throw new Error("Give the new condition, or flags, or both.")
      await driver.edit(open, revise(rest || open.name, open.state, parsed))
      return describe(open)
    }
    if (verb === "clear" || open.status === "active") await driver.stop(open, verb === "clear" ? "cancelled" : "paused")
    return verb === "clear" ? "Goal cleared." : `Goal paused. Go on with ${slash("goal")} resume`
  }

  return { description: "work until a condition is met (also: status, history, pause, resume, edit, clear)", run }
}

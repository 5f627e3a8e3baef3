// The options of the runs that work on a backlog's tasks.

import {
  BUILTINS,
  builtinCommand,
  flagOf,
  type PerksConfig,
  parseTask,
  rewriteFlags,
  type Task,
} from "@agent-perks/config"
import { backlogOf, type Ledger, type PlannedTask, type Row, readRow, type Starter } from "@agent-perks/ledger"
import type { CarryOver, Listed, RunInternals, RunOptions } from "@agent-perks/runs"
import { isObject } from "@agent-perks/system"
import { suggestCheck } from "@agent-perks/workspace/suggest-check"
import { lineageOf, newestOf } from "./tasks.ts"

export type TaskOptions = Omit<RunOptions, "timeoutMs"> & RunInternals

/** What `perks backlog` was given, for all of its tasks. */
export interface BacklogOptions extends Pick<CarryOver, "agent" | "model" | "maxCalls"> {
  allow?: string[]
  /** For each task. */
  timeoutMs?: number
  /** For all tasks together. */
  maxCost?: number
}

export const optionsOf = ({ details }: Row): BacklogOptions => details.carryOver ?? {}

export function capOf(backlog: Row): Listed["cap"] {
  const { maxCost } = optionsOf(backlog)
  return maxCost ? { ids: lineageOf(backlog), maxCost } : undefined
}

/** What a person is told of a list that has no check. */
export function withoutCheck({ directory }: PerksConfig): string {
  const found = suggestCheck(directory)
  const flag = found ? `--check "${found}"` : "--check"
  return `The list has no check, so its branch may fail your tests. Give ${flag}, or set workspace.check in tfcode.json.`
}

export const STARTER: Starter = { kind: "run", name: "perks backlog" }

/** An item that names no command of its own is a goal. */
export const DEFAULT_COMMAND = "goal"

/** The defaults of a goal or loop suit a chat, in which a person would soon look in. */
const NIGHT_LIMITS = { max_minutes: 120, max_turns: 40 }

/** Each place in the user's settings that may name a task's limits. */
function settingsFor({ kind, definition = "" }: Task, config: PerksConfig): Record<string, unknown>[] {
  const { perk = kind } = BUILTINS.find(({ commands = {} }) => kind in commands) ?? {}
  const sections = [config.builtin(perk).options, ...config.layers.map(({ data }) => data[perk])].filter(isObject)
  const defined = sections.map(({ definitions }) => isObject(definitions) && definitions[definition])
  return [...sections, ...defined.filter(isObject)]
}

/** The limits that a task gets as flags: those for a night, where neither the item nor the user's settings name their own. */
export function addedLimits({ task }: PlannedTask, { timeoutMs }: BacklogOptions, config: PerksConfig): string {
  const settings = settingsFor(task, config)
  const night = Object.entries(NIGHT_LIMITS).filter(
    ([name]) => builtinCommand(task.kind)?.limits?.includes(name) && !settings.some((own) => name in own),
  )
  const limits = { ...Object.fromEntries(night), ...(timeoutMs && { max_minutes: Math.ceil(timeoutMs / 60_000) }) }
  return Object.entries(limits)
    .flatMap(([name, value]) => (name in task.limits ? [] : ` ${flagOf(name)} ${value}`))
    .join("")
}

function listedIn(ledger: Ledger, backlog: Row, { number, task }: PlannedTask): Listed {
  const { id, details } = backlog
  async function start(): ReturnType<NonNullable<Listed["start"]>> {
    const { tipAsStart } = await import("@agent-perks/workspace/backlog")
    return tipAsStart(ledger, readRow(ledger, id) ?? backlog)
  }
  return {
    number,
    cap: capOf(backlog),
    isExcused: task.check === undefined && !details.hasPassed,
    start: details.start && !details.settled ? start : undefined,
  }
}

/** The backlog that would take a run's further work. One that the user has discarded takes none. */
export function backlogFor(ledger: Ledger, run: Row): Row | undefined {
  const own = readRow(ledger, backlogOf(run) ?? "")
  const backlog = own && newestOf(ledger, own)
  return backlog?.details.settled === "discarded" ? undefined : backlog
}

/** What makes a further run in a task's session a run of that task too. */
export function asSameTask(ledger: Ledger, run: Row): Pick<RunInternals, "listed" | "subject"> {
  const backlog = backlogFor(ledger, run)
  const planned = backlog?.details.plan?.tasks.find(({ number }) => number === run.details.number)
  if (!backlog || !planned) return {}
  return { listed: listedIn(ledger, backlog, planned), subject: { kind: "run", name: run.name, id: backlog.id } }
}

/**
 * The command that starts a task. Its detail belongs in there, since a loop's reviewer sees nothing else, and only that outlasts a
 * compaction. A flag in the detail is quoted, so that the goal does not read it.
 */
export function commandOf({ task, detail }: PlannedTask, flags = ""): string {
  const { kind, definition, text, command } = task
  // The goal would take a single word, such as "History", for one of its verbs.
  const isOneWord = !definition && /^\w+$/.test(text)
  const args = isOneWord ? command?.args.replace(new RegExp(`(?<!\\S)${text}(?!\\S)`), "$&.") : command?.args
  const short = `/${kind} ${args}${flags}`
  if (!detail) return short
  const whole = `${short}\n\n${rewriteFlags(detail, (flag, value) => [`\`${flag}\``, value].filter(Boolean).join(" "))}`
  const meaningOf = ({ error, check, limits }: Task): string => JSON.stringify([error, check, limits])
  // A detail may be too long for a goal, or have a stray quote that would hide the item's flags.
  return meaningOf(parseTask(whole)) === meaningOf(parseTask(short)) ? whole : short
}

/** The options of a task's first run. */
export function firstRunOf(ledger: Ledger, backlog: Row, planned: PlannedTask, config: PerksConfig): TaskOptions {
  const { id, directory, details } = backlog
  const { title, detail = "", notes } = planned
  const options = optionsOf(backlog)
  const above = notes
    .map((index) => details.plan?.notes[index])
    .filter(Boolean)
    .join("\n\n")
  const prompt = commandOf(planned, addedLimits(planned, options, config))
  return {
    directory,
    prompt,
    answer: [!prompt.endsWith(`\n${detail}`) && detail, above && `The list that this task is from says:\n${above}`]
      .filter(Boolean)
      .join("\n\n"),
    instructions:
      "This is one task of a list. Other agents do the others, so do only this one, and do not edit the list.",
    check: details.check,
    agent: options.agent,
    model: options.model,
    maxCalls: options.maxCalls,
    subject: { kind: "run", name: title, id },
    listed: listedIn(ledger, backlog, planned),
  }
}

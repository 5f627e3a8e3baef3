// Turns a list into a plan, and refuses one that could not be carried out.

import {
  BUILTINS,
  builtinCommand,
  checkLimits,
  flagsOf,
  hint,
  type PerksConfig,
  parseCommand,
  parseTask,
  rewriteFlags,
  suggest,
} from "@agent-perks/config"
import type { Plan, PlannedTask } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import { type Item, ListError, readItems } from "./items.ts"
import { DEFAULT_COMMAND } from "./options.ts"

const MAX_TASKS = 500
const MAX_LIST_BYTES = 2 ** 20

/** In "Add a --verbose flag", that is a word of the task. A typo of one of ours, or a flag that ends the item, is not. */
function isWord(flag: string, value: string | undefined, rest: string, known: string[]): boolean {
  if (flag.includes("max-") || suggest(flag, known)) return false
  const endsItem = /^[ \t]*(\n|$|--)/.test(rest)
  return !endsItem || /^\p{L}[\p{L}.,;:!?)]*$/u.test(value ?? "") || /^[.,;:!?)]/.test(rest)
}

/** Takes `--after` out of an item's words, and quotes each flag that is only a word, so that the goal does not read it. */
function readAfter(words: string, command: string): { args: string; after: number[] } {
  const known = [...flagsOf(command), "--after"]
  const after: number[] = []
  const joined = words.replace(/(?<=after\s+#?\d+(?:, *#?\d+)*),\s+(?=#?\d)/g, ",")
  const args = rewriteFlags(joined, (flag, value, rest) => {
    if (!/^(--|[–—])after$/.test(flag)) {
      if (known.includes(flag) || !flag.startsWith("--")) return undefined
      if (isWord(flag, value, rest, known)) return [`\`${flag}\``, value].filter(Boolean).join(" ")
      if (suggest(flag, known) === "--after") throw new Error(`Unknown flag ${flag}; did you mean "--after"?`)
      return undefined
    }
    if (!/^#?\d+(,#?\d+)*$/.test(value ?? ""))
      throw new Error("--after takes the numbers of items, as in --after 3 or --after 3,4")
    after.push(...(value?.match(/\d+/g) ?? []).map(Number))
    return ""
  })
  return { args: args.replace(/ +$/gm, "").trim(), after: [...new Set(after)] }
}

function planItem({ number, line, head, detail, notes }: Item): PlannedTask {
  // Flags may stand on a last line of their own, below the detail.
  const [flags = ""] = /(?<=^|\n) *--(after|check|max-).*$/.exec(detail) ?? []
  const more = detail.slice(0, detail.length - flags.length)
  // A line that begins in lower case goes on with the sentence above it.
  const words = `${head.replace(/\n(?=\p{Ll})/gu, " ")} ${flags.trim()}`.trim()
  const typed = parseCommand(words)
  const own = builtinCommand(typed?.name)?.limits ? typed : undefined
  const command = own?.name ?? DEFAULT_COMMAND
  const { args, after } = readAfter(own?.args ?? words, command)
  const task = parseTask(`/${command} ${args}`)
  if (task.error) throw new Error(task.error)
  if (!task.text && !task.definition) throw new Error("The item has flags, and does not say what to do.")
  const title = task.text
    .split("\n", 1)
    .join()
    .replace(/`(--[\w-]+)`/g, (quoted, flag) => (head.includes(quoted) ? quoted : flag))
  const source = head.split("\n", 1).join()
  return {
    number,
    line,
    source,
    title,
    task,
    detail: more.trim() || undefined,
    notes,
    after,
  }
}

function refuseCycles(tasks: PlannedTask[]): void {
  const byNumber = new Map(tasks.map((task) => [task.number, task]))
  const cleared = new Set<number>()
  function visit({ number, line, after }: PlannedTask, path: number[]): void {
    if (cleared.has(number)) return
    const cycle = path.includes(number) && [...path.slice(path.indexOf(number)), number]
    if (cycle) throw new ListError(line, `These items would wait for ever: ${cycle.join(" waits for ")}.`)
    for (const other of after) visit(byNumber.get(other) as PlannedTask, [...path, number])
    cleared.add(number)
  }
  for (const task of tasks) visit(task, [])
}

/** The errors name a line, and leave it to the caller to name the file. */
export function planOf(text: string): Plan & { warnings: string[] } {
  if (Buffer.byteLength(text) > MAX_LIST_BYTES)
    throw new Error("A list holds at most 1 MiB. Put long details in files, and name those.")
  const { items, notes, warnings } = readItems(text)
  const open = items.filter(({ isTicked, head }) => !isTicked && head.trim())
  if (open.length === 0)
    throw new Error(
      items.length > 0
        ? "There is no task: each item is ticked or empty."
        : 'There is no task. Write each on a line that begins with "- [ ] ".',
    )
  const extra = open[MAX_TASKS]
  if (extra)
    throw new ListError(extra.line, `A backlog takes ${MAX_TASKS} tasks, and this list has ${open.length}. Split it.`)

  const numbers = new Set(open.map(({ number }) => number))
  const tasks = open.map((item) => {
    try {
      const task = planItem(item)
      const unknown = task.after.find((number) => !items[number - 1])
      if (unknown !== undefined) throw new Error(`--after ${unknown}: the list's items are 1 to ${items.length}.`)
      // A ticked item is done, and need not be waited for.
      return { ...task, after: task.after.filter((number) => numbers.has(number)) }
    } catch (error) {
      throw new ListError(item.line, messageOf(error))
    }
  })
  refuseCycles(tasks)
  return { notes, tasks, warnings }
}

/** What the `settings` module of a builtin with a command offers. */
interface SettingsModule {
  settingsSchema: { shape: Parameters<typeof checkLimits>[1] }
  definitionNames?(config: PerksConfig): string[]
}

/** Refuses a limit or a loop's name that the goal or loop itself would refuse only in the night. */
export async function refuseBadTasks({ tasks }: Plan, config: PerksConfig): Promise<void> {
  for (const { task, line } of tasks.filter(({ task }) => task.definition || Object.keys(task.limits).length > 0)) {
    const { kind, definition, text } = task
    const { module } = BUILTINS.find(({ commands = {} }) => kind in commands) ?? {}
    const { settingsSchema, definitionNames }: SettingsModule = await import(`${module}/settings`)
    const names = definitionNames?.(config) ?? []
    try {
      checkLimits(task, settingsSchema.shape)
      if (definition && !names.includes(definition))
        throw new Error(`There is no ${kind} "${definition}"; ${hint(definition, names)}`)
      if (!text) throw new Error(`Say what the ${kind} is to do, after "${definition}".`)
    } catch (error) {
      throw new ListError(line, messageOf(error))
    }
  }
}

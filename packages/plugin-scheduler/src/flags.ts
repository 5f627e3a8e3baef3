import { dollarsFlag, integerFlag, secondsFlag } from "@agent-perks/system/flags"
import { type Command, Option } from "commander"
import type { Changes } from "./manage.ts"
import type { Policy } from "./settings.ts"

type Texts = "cron" | "prompt" | "name" | "timezone" | "agent" | "model" | "session" | "check"
type GateTexts = "gate" | "outputOf" | "checklistFile" | "activeHours"
export interface Flags extends Partial<Record<Texts | GateTexts, string> & Record<"item" | "files" | "env", string[]>> {
  kind?: "job" | "routine"
  timeout?: number
  once?: boolean
  inPlace?: boolean
  enable?: boolean
  disable?: boolean
  missed?: Policy["missed"]
  maxDailyCost?: number
  pauseAfterFailures?: number
  json?: boolean
}

const dailyCapFlag = (text: string): number => (text === "none" ? Number.POSITIVE_INFINITY : dollarsFlag(text))
const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value]

/** The options that `add` and `update` share. */
export function withJobFlags(command: Command, creating: boolean): Command {
  return command
    .addOption(new Option("--cron <expression>", 'five fields, in quotes: "0 9 * * 1-5"').makeOptionMandatory(creating))
    .option("--prompt <text>", "what to do; may be a /goal or a /loop")
    .option("--name <name>", "a name to use in place of the id")
    .option("--timezone <zone>", "an IANA zone (default: this machine's)")
    .option(
      "--timeout <time>",
      "end a run after this long, such as 90s or 30m (default: 300s, or as a goal needs)",
      secondsFlag,
    )
    .option("--check <command>", "verify each change with this command (default: workspace.check)")
    .option("--in-place", "work in the checkout itself, and not in a clone of it")
    .option("--no-in-place", "work in a clone")
    .option("--once", "delete the job after its first success")
    .addOption(new Option("--kind <kind>", "a gate or a checklist makes it a routine").choices(["job", "routine"]))
    .option("--agent <name>", "the agent")
    .option("--model <provider/model>", "the model")
    .option("--session <which>", "fresh (the default), reuse, or a session id")
    .option("--env <NAME>", "save this variable privately for the runs (repeatable)", repeatable)
    .option("--gate <command>", "run only when this command prints something")
    .option("--output-of <command>", "run only when this command's output has changed")
    .option("--files <glob>", "run only when such files have changed (repeatable)", repeatable)
    .option("--checklist-file <path>", "run only while this Markdown file has open items")
    .option("--active-hours <from-to>", "run only between these times, such as 09:00-17:30")
    .option("--item <text>", "an item of the routine's checklist (repeatable)", repeatable)
    .addOption(new Option("--missed <policy>", "after missed slots (default: catch-up)").choices(["catch-up", "skip"]))
    .option("--max-daily-cost <dollars>", "the daily cap, or none (default: 5)", dailyCapFlag)
    .option("--pause-after-failures <count>", "0 never pauses (default: 3)", integerFlag(0))
    .option("--json", "print the job as JSON")
}

/** An empty flag value becomes `null`, which clears the setting. */
export function changesFromFlags(flags: Flags): Changes {
  const { cron, prompt, timezone, timeout, once, kind, session, missed, maxDailyCost } = flags
  const text = (value?: string): string | null | undefined => (value === "" ? null : value)
  const list = (values?: string[]): string[] | null | undefined => (values?.join("") === "" ? null : values)
  return {
    cron,
    prompt,
    timezone,
    timeout,
    once,
    in_place: flags.inPlace,
    kind,
    session,
    name: text(flags.name),
    agent: text(flags.agent),
    model: text(flags.model),
    check: text(flags.check),
    env: list(flags.env),
    enabled: flags.disable ? false : flags.enable,
    checklist: flags.item?.filter(Boolean),
    gate: {
      command: text(flags.gate),
      output_of: text(flags.outputOf),
      files: list(flags.files),
      checklist_file: text(flags.checklistFile),
      active_hours: text(flags.activeHours),
    },
    policy: {
      missed,
      max_daily_cost: maxDailyCost === Number.POSITIVE_INFINITY ? null : maxDailyCost,
      pause_after_failures: flags.pauseAfterFailures,
    },
  }
}

import {
  backlogOf,
  describeCheckRun,
  describeOutcome,
  describeWait,
  failureOf,
  findRow,
  innerRows,
  type Ledger,
  leadOf,
  type ProgressLine,
  type Row,
  readProgress,
} from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { taskLines, withTasks } from "../backlog/view.ts"
import { changeLines, nextSteps } from "../report/render.ts"
import { type Entry, toEntry } from "../report/summarise.ts"
import { localTime, renderProgress, renderSpan, withoutMarkers } from "../runs/render.ts"
import { type ActiveRun, currentLedger, dollars, toActive } from "../runs/status.ts"

type Shown = ActiveRun & Partial<Omit<Entry, "id">> & { ref?: string; answer?: string; progress: ProgressLine[] }

const PROGRESS_LINES = 20
const OUTPUT_LINES = 30

function describeRun(ledger: Ledger, row: Row): Shown {
  const inner = innerRows(ledger, row).flatMap(({ record }) => record ?? [])
  const ending = row.state === "ended" ? toEntry(row, inner) : { inner }
  return {
    ...withTasks(ledger, row.id, { ...ending, ...toActive(row) }),
    ref: row.ref,
    answer: row.details.answer,
    progress: readProgress(ledger, row.id),
  }
}

function toText(run: Shown): string {
  const { id, kind, outcome, state, limits, startedAt, at, cost, calls, tokens, inner = [], handoff = "" } = run
  const steps = run.progress.filter(({ type, text }) => type !== "session" && !run.warnings?.includes(text))
  const { findings = [], checks = [] } = run.verification ?? {}
  const wait = run.providerWait
  const own = inner.at(-1)?.check ?? run.check
  // Only a failure that keeps the work from being done needs its output.
  const failed = failureOf(run.verification) ?? (own?.passed === false ? own : undefined)
  const fields: [string, string | string[] | null | undefined][] = [
    ["verdict", leadOf(run)],
    [
      "findings",
      findings.flatMap(({ text, lines = [] }) => (text === run.verification?.summary ? [] : [text, lines].flat())),
    ],
    ["id", run.ref ? `${id} (${backlogOf(run) ? "backlog" : kind} ${run.ref})` : id],
    ["task", run.name],
    ["you said", run.answer],
    ["project", run.project],
    [
      "state",
      outcome
        ? describeOutcome({ kind, outcome, turns: run.turns })
        : state === "queued"
          ? "queued for another try"
          : run.tasks
            ? state
            : `${state}, in turn ${run.turn}`,
    ],
    ["provider", wait && [`${describeWait(wait)}.`, `${wait.model}: ${wait.reason}`]],
    ["reason", run.reason !== leadOf(run) ? run.reason && withoutMarkers(run.reason) : undefined],
    ["tasks", run.tasks && taskLines(run.tasks)],
    ["checks", checks.map(describeCheckRun)],
    ["output", failed && [`${failed.summary}.`, ...failed.output.split("\n").slice(-OUTPUT_LINES)]],
    ["tool", state === "running" ? run.tool : undefined],
    ["started", startedAt && localTime(startedAt)],
    ["ended", at && localTime(at)],
    [
      "spent",
      [dollars(cost), calls > 0 && `${calls} request${calls === 1 ? "" : "s"}`, `${tokens} tokens`]
        .filter(Boolean)
        .join(", "),
    ],
    [
      "limits",
      limits &&
        [limits.maxCost && `$${limits.maxCost}`, `${limits.maxCalls} requests`, renderSpan(limits.timeoutMs)]
          .filter(Boolean)
          .join(", "),
    ],
    ["models", run.models?.join(", ")],
    ["inside", inner.map((task) => `${describeOutcome(task)}: ${task.name}`)],
    ["change", changeLines({ ...run, run: id })],
    ["denied", run.denied],
    ["warnings", run.warnings],
    ["session", run.session],
    ["progress", steps.slice(-PROGRESS_LINES).map(renderProgress)],
    ["reply", withoutMarkers(handoff)],
    [
      "go on",
      outcome
        ? nextSteps(run as Entry)
        : [`perks watch ${id}`, state === "queued" ? `perks gateway cancel ${run.ref}` : `perks stop ${id}`],
    ],
  ]
  const indent = `\n${" ".repeat(10)}`
  return fields
    .map(([label, value]) => [label, plain([value ?? []].flat().join("\n"))] as const)
    .flatMap(([label, text]) => (text ? label.padEnd(10) + text.replaceAll("\n", indent) : []))
    .join("\n")
}

export function command(): Command {
  return new Command()
    .argument("<id>", "a run's id, or the start of one")
    .option("--json", "print JSON")
    .action(async (id: string, { json }: { json?: boolean }) => {
      const ledger = await currentLedger()
      print(describeRun(ledger, findRow(ledger, id)), json, toText)
    })
}

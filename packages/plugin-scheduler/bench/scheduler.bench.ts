// Idle tick: whole processes, from the launcher that a timer starts to its exit, against one `opencode run` of one turn
// with a model that answers at once. The tick is due, and runs a gate command that prints nothing. Medians of 5 rounds, in
// turns; each of ours is the median of 5 ticks.
// list_jobs and job_logs: the tool's own `execute`, against the least that a plain way needs (reading and parsing every
// file; reading the whole log). The 1,000 jobs have 1,000 different expressions, in four zones.

import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { HostContext } from "@agent-perks/builtin"
import type { ToolContext } from "@agent-perks/core"
import { elapsedMs, median, type Row, race } from "../../../bench/measure.ts"
import { launcherFile } from "../src/launcher.ts"
import { logFile, scopeFolder } from "../src/paths.ts"
import { addJob, makeDue, projectOf, schedulerSandbox } from "../src/scheduler.fixture.ts"
import { jobFile, readJob } from "../src/store.ts"
import { schedulerTools } from "../src/tools.ts"
import { listJobs } from "../src/view.ts"

const ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo"]

export default async function bench(): Promise<Row[]> {
  await using sandbox = await schedulerSandbox({ line: 1 })
  const { directory } = sandbox
  const id = await addJob(sandbox, { gate: { command: "true" }, timezone: "Europe/Berlin" })
  async function ticks(due: boolean): Promise<number> {
    const samples: number[] = []
    while (samples.length < 5) {
      if (due) makeDue(sandbox, id, "Europe/Berlin")
      const start = performance.now()
      const { stdout } = await sandbox.spawn(["/bin/sh", launcherFile(sandbox.env), "tick", id]).exited
      samples.push(performance.now() - start)
      if (!stdout.includes(due ? "printed nothing" : "Nothing to run")) throw new Error(`The tick said: ${stdout}`)
    }
    return median(samples)
  }
  const idle = await race(5, {
    gate: () => ticks(true),
    wake: () => ticks(false),
    run: () => elapsedMs(() => sandbox.opencode("run", "Hello")),
  })

  const job = readJob(sandbox.env, id)
  for (let index = 1; index < 1000; index++) {
    const cron = `${index % 60} ${Math.floor(index / 60)} * * ${["*", "1-5", "0"][index % 3]}`
    const copy = { ...job, version: 1, id: String(index).padStart(10, "0"), cron, timezone: ZONES[index % 4] }
    writeFileSync(jobFile(sandbox.env, copy), JSON.stringify(copy))
  }
  writeFileSync(logFile(sandbox.env, id), `${"x".repeat(99)}\n`.repeat(1_000_000))
  const { tool: tools } = schedulerTools(projectOf(sandbox), { run: {} } as HostContext)
  const call = (name: string, args: Record<string, unknown>): Promise<number> =>
    elapsedMs(() => tools[name]?.execute(args, {} as ToolContext))
  const folder = scopeFolder(sandbox.env, directory)
  const files = readdirSync(folder).filter((name) => name.endsWith(".json"))
  const large = await race(5, {
    list: () => call("list_jobs", {}),
    all: () => elapsedMs(() => listJobs(sandbox.env, directory)),
    parse: () => elapsedMs(() => files.map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")))),
    logs: () => call("job_logs", { id }),
    read: () => elapsedMs(() => readFileSync(logFile(sandbox.env, id), "utf8").split("\n").slice(-50)),
  })

  const [run, parse] = [
    { peer: "opencode run", theirs: idle.run, unit: "ms", target: 20 },
    { peer: "parsing the files alone", theirs: large.parse, unit: "ms" },
  ] as const
  return [
    { case: "Idle tick with a gate command", ours: idle.gate, ...run },
    { case: "Wake with no slot due", ours: idle.wake, ...run },
    { case: "list_jobs, 1,000 jobs, first 100", ours: large.list, ...parse },
    { case: "Listing all of 1,000 jobs", ours: large.all, ...parse },
    { case: "job_logs, 100 MB", peer: "reading the whole log", ours: large.logs, theirs: large.read, unit: "ms" },
  ]
}

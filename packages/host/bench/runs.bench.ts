// A whole `perks run` of one tool call against `opencode run` with no plugin, on each line, as processes that take turns.
// Accounting is what one model request adds: its check, its count, its cost and a line of progress. That, `ps` and `report` are
// timed on a large ledger.
import { addProgress, admitRequest, charge, newRunID, openLedger, openRow, setStage } from "@agent-perks/ledger"
import { createSandbox, type Line } from "@agent-perks/testkit"
import { budget, elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { fill } from "./large-ledger.ts"
import { commitFiles } from "./repository.ts"

const BIN = new URL("../src/bin.ts", import.meta.url).pathname
const REQUESTS = 5000

async function wholeRun(line: Line, place: "in place" | "in a clone" | "in a guarded clone"): Promise<Row> {
  const inClone = place !== "in place"
  await using sandbox = await createSandbox({
    line,
    guards: place === "in a guarded clone" ? ["vibeguard", "sandbox"] : [],
  })
  if (inClone) await commitFiles(sandbox, 50)
  const timed = (argv: string[]) => () =>
    elapsedMs(async () => {
      sandbox.model.script({ tool: "bash", args: { command: "true" } }, "Done")
      const { exitCode, stderr } = await sandbox.spawn(argv).exited
      if (exitCode !== 0) throw new Error(stderr)
    })
  const times = await race(11, {
    ours: timed([process.execPath, BIN, "run", "hello"]),
    theirs: timed(sandbox.argv("run", "hello")),
  })
  return {
    case: `perks run on OpenCode ${line}, ${place}`,
    peer: "opencode run",
    ...times,
    unit: "ms",
    target: 1 / (inClone ? 1.4 : 1.15),
  }
}

/** How long the terminal is held by a run that has to queue, in a checkout with uncommitted work. */
async function queueing(): Promise<Row> {
  await using sandbox = await createSandbox({
    files: { "~/.config/tfcode/tfcode.json": { runs: { max_parallel: 1 } } },
  })
  await commitFiles(sandbox, 50)
  sandbox.write({ "draft.txt": "Not committed" })
  sandbox.model.otherwise = { delayMs: 600_000 }
  const perks = (...args: string[]) => sandbox.spawn([process.execPath, BIN, ...args]).exited
  await perks("run", "--detach", "First")
  const { ours } = await race(11, { ours: () => elapsedMs(() => perks("run", "--detach", "Next")) })
  await perks("stop", "--all")
  return budget("perks run --detach, when it has to queue", ours, 300)
}

async function onLargeLedger(): Promise<Row[]> {
  await using sandbox = await createSandbox()
  const ledger = openLedger(sandbox.env)
  fill(ledger)
  const id = newRunID()
  openRow(ledger, { id, kind: "run", name: "Timed", directory: sandbox.directory, details: {} })
  setStage(ledger, id, "work")
  const caps = { maxCalls: REQUESTS, maxDailyCalls: REQUESTS, maxDailyCost: null }
  const accounting = await elapsedMs(() => {
    for (let count = 0; count < REQUESTS; count++) {
      admitRequest(openLedger(sandbox.env), id, caps)
      charge(openLedger(sandbox.env), id, { cost: 0.01, tokens: 100 })
      addProgress(ledger, id, "tool", "bash true")
    }
  })
  setStage(ledger, id, "queued")
  const command = (name: string) => () => elapsedMs(() => sandbox.spawn([process.execPath, BIN, name]).exited)
  const { ps, report } = await race(11, { ps: command("ps"), report: command("report") })
  return [
    budget("Accounting for one request", accounting / REQUESTS, 1),
    budget("perks ps, 200,000 rows", ps, 100),
    budget("perks report, 200,000 rows", report, 100),
  ]
}

export default async function runs(): Promise<Row[]> {
  const rows: Row[] = []
  for (const line of [1, 2] as const) {
    rows.push(await wholeRun(line, "in place"), await wholeRun(line, "in a clone"))
    if (Bun.which("bwrap")) rows.push(await wholeRun(line, "in a guarded clone"))
  }
  return [...rows, await queueing(), ...(await onLargeLedger())]
}

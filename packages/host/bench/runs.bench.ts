// A whole `perks run` of one tool call against `opencode run` with no plugin, on each line, as processes that take turns.
// Accounting is what one model request adds: its check, its count, its cost and a line of progress. That, `ps`, `report` and the page are
// timed on a ledger of 200,000 rows that are spread over 90 days, a tenth of which need a person.
import {
  addProgress,
  admitRequest,
  charge,
  type Ledger,
  newRunID,
  openLedger,
  openRow,
  setStage,
} from "@agent-perks/ledger"
import { createSandbox, type Line, waitFor } from "@agent-perks/testkit"
import { budget, elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { commitFiles } from "./repository.ts"

const BIN = new URL("../src/bin.ts", import.meta.url).pathname
const ROWS = 200_000
const SPAN_MS = 90 * 86_400_000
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

function fill(ledger: Ledger): void {
  const insert = `INSERT OR IGNORE INTO runs (id, stage, at, kind, name, directory, session, cost, attention, record)
    VALUES (?, 'ended', ?, 'job', ?, ?, ?, 0.01, ?, ?)`
  ledger.transaction(() => {
    for (let index = 0; index < ROWS; index++) {
      const at = Math.round(Date.now() - SPAN_MS * (1 - index / ROWS))
      const [name, directory, sessionID] = [`job ${index % 23}`, `/srv/project-${index % 7}`, `ses_${index}`]
      const outcome = index % 10 === 0 ? "failed" : "done"
      const record = { at: new Date(at).toISOString(), kind: "job", name, directory, sessionID, outcome }
      const text = JSON.stringify({ ...record, reason: "The agent answered.", handoff: "All is well. ".repeat(30) })
      ledger.query(insert, newRunID(), at, name, directory, sessionID, outcome === "failed" ? "needed" : null, text)
    }
  })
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
  const server = sandbox.spawn([process.execPath, BIN, "ui", "--no-open"])
  const [url] = await waitFor(() => /http:\S+/.exec(server.output.stdout))
  const page = (path: string) => () => elapsedMs(async () => (await fetch(url + path)).text())
  const pages = await race(11, { today: page(""), list: page("ended"), run: page(`run?id=${id}`) })
  return [
    budget("Accounting for one request", accounting / REQUESTS, 1),
    budget("perks ps, 200,000 rows", ps, 100),
    budget("perks report, 200,000 rows", report, 100),
    budget("The slowest page of perks ui, 200,000 rows", Math.max(...Object.values(pages)), 100),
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

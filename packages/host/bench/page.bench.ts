// Each page of `perks ui` over HTTP, on a large ledger with 23 jobs. The run's page has a diff of 50,000 lines in 250 files,
// and a new one at each turn, so that nothing of it is remembered.
import { openLedger, recordOutcome, updateDetails } from "@agent-perks/ledger"
import { waitFor } from "@agent-perks/testkit"
import { budget, elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { addJob, schedulerSandbox } from "../../plugin-scheduler/src/scheduler.fixture.ts"
import { fill } from "./large-ledger.ts"
import { commitFiles, shell } from "./repository.ts"

const BIN = new URL("../src/bin.ts", import.meta.url).pathname
const ROUNDS = 11

export default async function page(): Promise<Row[]> {
  await using sandbox = await schedulerSandbox()
  const { env, directory } = sandbox
  const ledger = openLedger(env)
  const jobs: string[] = []
  for (let index = 0; index < 23; index++) jobs.push(await addJob(sandbox, { name: `job ${index}` }))
  fill(ledger, jobs)
  ledger.query(
    "INSERT INTO spending SELECT at / 900000 * 900000, directory, total(cost), count(*) FROM runs GROUP BY 1, 2",
  )
  await commitFiles(sandbox, 50)
  const base = (await sandbox.spawn(["git", "rev-parse", "HEAD"]).exited).stdout.trim()

  const server = sandbox.spawn([process.execPath, BIN, "ui", "--no-open"])
  const [url] = await waitFor(() => /http:\S+/.exec(server.output.stdout), "the page", 120_000)
  const timed = (path: string) => () =>
    elapsedMs(async () => {
      const response = await fetch(url + path)
      const text = await response.text()
      if (!response.ok) throw new Error(text)
    })
  async function largeDiff(): Promise<number> {
    const { run: id = "" } = recordOutcome({ kind: "run", name: "Large", directory, outcome: "done", reason: "" }, env)
    await shell(
      sandbox,
      `git switch -qc perks/${id} ${base}; for file in $(seq 250); do seq 200 | sed 's/.*/export const n& = f("${id}", &)/' > f$file.ts; done
       git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm Large; git switch -qd ${base}`,
    )
    updateDetails(ledger, id, {
      change: { branch: `perks/${id}`, base, others: [], paths: [], files: 250, added: 50_000, removed: 0 },
    })
    return timed(`run?id=${id}`)()
  }
  const times = await race(ROUNDS, {
    Today: timed(""),
    "What needs you": timed("needed"),
    History: timed("history"),
    "A search for a rare word": timed("history?search=ticket123456"),
    "A search for common words, a project and an outcome": timed(
      "history?search=all+we&project=project-3&outcome=failed",
    ),
    "A search for five words that every run has": timed("history?search=the+agent+answered+all+well"),
    "Jobs and routes": timed("jobs"),
    "A run with a diff of 50,000 lines": largeDiff,
  })
  return Object.entries(times).map(([name, ms]) => budget(`perks ui, 200,000 rows: ${name}`, ms, 100))
}

// What a run's stages promise when things go wrong between them. None of this needs OpenCode.
import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { appendToLog, openLedger, openRow, readOutcomes, readRow } from "@agent-perks/ledger"
import { waitFor } from "@agent-perks/testkit"
import { list } from "../../../plugin-scheduler/src/panel.ts"
import { bash, checkout, DOLLAR } from "./runs.fixture.ts"

setDefaultTimeout(120_000)

/** A step of the model's script that waits until the test lets it go on. */
function held(step) {
  const [reached, release] = [Promise.withResolvers(), Promise.withResolvers()]
  const wait = () => reached.resolve() ?? release.promise.then(() => step)
  return Object.assign(wait, { reached: reached.promise, release: release.resolve })
}

test("a run that has to wait starts from the checkout as it was when it was submitted", async () => {
  await using here = await checkout({ max_parallel: 1 })
  const first = held("Done")
  here.model.script(first, bash("cp notes.txt seen.txt"), "Done")
  here.start(["run", "First"])
  await first.reached
  here.write({ "notes.txt": "evening\n" })
  const { id } = await here.json("run", "Second", "--detach")
  expect(await here.json("show", id)).toMatchObject({ state: "waiting" })
  here.write({ "notes.txt": "broken\n" })
  await here.sh("git commit -qam Later")
  first.release()
  await here.ps((runs) => runs.length === 0)
  expect((await here.perks("diff", id)).stdout).toMatch(/^diff --git a\/seen.txt[^@]*@@.*\n\+evening\n$/)
})

test("work that cannot be collected needs a person, takes no reply, and comes back with the next command", async () => {
  await using here = await checkout()
  const last = held("Done")
  here.model.script(bash("echo new > new.txt"), last)
  const run = here.start(["run", "Add it", "--json"])
  await last.reached
  renameSync(here.directory, `${here.directory}-moved`)
  last.release()
  const { stdout, exitCode } = await run.exited
  const { id, ...result } = JSON.parse(stdout)
  expect([exitCode, result]).toMatchObject([2, { code: "not-collected", reason: expect.stringContaining("still in") }])
  const elsewhere = (...args) => here.start(args, { cwd: here.home }).exited
  expect((await elsewhere("report")).stdout).toMatch(/Needs you \(1\)\n.*Add it/)
  expect((await elsewhere("reply", id, "Go on")).stderr).toContain("without the work")

  renameSync(`${here.directory}-moved`, here.directory)
  const { entries } = await here.json("report")
  expect(entries).toMatchObject([{ outcome: "done", section: "done", change: { paths: ["new.txt"] } }])
  expect(readOutcomes({ env: here.env }).map(({ outcome, cost }) => [outcome, cost])).toEqual([
    ["needs-you", 0.0006],
    ["done", undefined],
  ])
  await here.perks("keep", id)
  expect([here.read("new.txt"), here.alerts()]).toMatchObject(["new\n", [{ outcome: "needs-you", run: id }]])
})

test("of two replies at once, one is refused and makes no run; nor can the change be dropped under the other", async () => {
  await using here = await checkout()
  const working = held("Done")
  here.model.script(bash("echo new > new.txt"), "Done", working)
  const { id } = await here.json("run", "Add it")
  const replies = [1, 2].map(() => here.perks("reply", id, "More"))
  const refusal = await Promise.race(replies)
  expect(refusal).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("is working in that session") })
  for (const verb of ["discard", "keep"])
    expect((await here.perks(verb, id)).stderr).toContain("going on from this change")
  working.release()
  await Promise.all(replies)
  expect((await here.json("report")).entries).toMatchObject([
    { outcome: "done", change: { paths: ["new.txt"] } },
    { run: id, settled: expect.stringContaining("continued by") },
  ])
})

test("a task's own words are its title and the subject of its commit", async () => {
  await using here = await checkout()
  const words = "Add the --force flag to the deploy script"
  here.model.script(bash("echo new > new.txt"), "Done")
  const { id } = await here.json("run", words)
  expect([(await here.json("show", id)).title, await here.sh(`git log -1 --format=%s perks/${id}`)]).toEqual([
    words,
    `${words}\n`,
  ])
})

test("a job whose process is killed has one state, wherever it is shown, and its cost counts against its day", async () => {
  await using here = await checkout()
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work")
  here.model.script(bash("sleep 600", DOLLAR))
  const tick = here.start(["scheduler", "run", job.id])
  await here.ps(([run]) => run?.tool)
  expect((await list(here.env)).items).toMatchObject([{ status: "running" }])
  await tick.kill()
  expect((await list(here.env)).items).toMatchObject([{ status: "failing" }])
  expect(await here.json("scheduler", "show", job.id)).toMatchObject({
    spent_today: 1,
    recent: [{ outcome: "interrupted", cost: 1, alert: "command sent" }],
  })
  expect([readOutcomes({ env: here.env }).length, here.alerts().length]).toEqual([1, 1])
})

test("a ledger that is lost gives back the day's spending and the waiting changes, and a run at work loses nothing", async () => {
  await using here = await checkout({ max_daily_cost: 3.0008 })
  const last = held("Done")
  const change = (name) => bash(`echo ${name} > ${name}`, DOLLAR)
  here.model.script(change("kept"), "Done", change("waits"), "Done", change("late"), last)
  const [kept, waits] = [await here.json("run", "Keep"), await here.json("run", "Wait")]
  await here.perks("keep", kept.id)
  const late = here.start(["run", "Late", "--json"])
  await last.reached
  writeFileSync(here.path("~/.local/state/tfcode/runs/ledger.db"), "")
  last.release()
  expect(await late.exited).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("ledger.db") })

  const { entries, today } = await here.json("report")
  expect(entries.map(({ name, change }) => [name, change?.paths])).toEqual([
    ["Late", ["late"]],
    ["Wait", ["waits"]],
    ["Keep", undefined],
  ])
  expect([today.cost, (await here.json("run", "More")).code]).toEqual([3.0009, "daily-limit"])
  await here.perks("keep", waits.id)
  expect(existsSync(here.path("waits"))).toBe(true)
})

test("a record that cannot be logged, or an alert that is cut off, is made good by the next command", async () => {
  await using here = await checkout()
  const log = here.path("~/.local/state/tfcode/outcomes")
  here.write({ [log]: "A file, where the folder belongs" })
  const { id, warnings } = await here.json("run", "Work")
  expect(warnings).toEqual([expect.stringContaining("Cannot write the outcome log")])
  expect([here.alerts(), readRow(openLedger(here.env), id).state]).toMatchObject([[{ run: id }], "ended"])
  rmSync(log)
  await here.perks("ps")
  await waitFor(() => !readRow(openLedger(here.env), id).announce)
  expect([readOutcomes({ env: here.env }), here.alerts()]).toMatchObject([[{ run: id }], [{ run: id }]])
})

test("a reply goes on from the work, in a clone, although the run before it never got a workspace", async () => {
  await using here = await checkout()
  here.model.script(bash("echo one > one.txt"), "Done")
  const first = await here.json("run", "Add it")
  here.write({ "tfcode.json": { runs: { max_daily_calls: 1 } } })
  const refused = await here.json("run", "More", "--session", first.session)
  here.write({ "tfcode.json": { workspace: { setup: "false" } } })
  const failed = await here.json("reply", refused.id, "More")
  expect([refused.code, failed.code]).toEqual(["daily-limit", "workspace-failed"])

  rmSync(here.path("tfcode.json"))
  for (const [index, { id }] of [failed, first, refused].entries()) {
    here.model.script(bash(`cp one.txt ${index}.txt`), "Done")
    expect((await here.json("reply", id, "Go on")).change.files).toBe(index + 2)
  }
  expect(await here.sh("git status -s; git branch --list 'perks/*' | wc -l")).toBe("1\n")
})

test("a reply to an earlier run of a job goes on from that run's change", async () => {
  await using here = await checkout()
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work", "--session", "reuse")
  here.model.script(bash("touch first"), "Done", bash("touch second"), "Done", bash("touch more"), "Done")
  for (const _ of [1, 2]) await here.perks("scheduler", "run", job.id)
  const [{ run }] = readOutcomes({ env: here.env })
  expect((await here.json("reply", run, "Go on")).change.paths).toEqual(["first", "more"])
})

test("a reply keeps its run's cap although the ledger has been lost", async () => {
  await using here = await checkout()
  const { id } = await here.json("run", "Work", "--max-cost", "1")
  rmSync(here.path("~/.local/state/tfcode/runs"), { recursive: true })
  here.model.otherwise = bash("touch more", DOLLAR)
  expect(await here.json("reply", id, "Go on")).toMatchObject({ code: "run-cost-limit", cost: 1, change: { files: 1 } })
})

test("a run that has logged its own end is not taken for one that was killed", async () => {
  await using here = await checkout()
  const about = { kind: "run", name: "Work", directory: here.directory }
  openRow(openLedger(here.env), { ...about, id: "old", details: {} })
  appendToLog(
    { ...about, at: new Date(Date.now() + 1).toISOString(), run: "old", outcome: "done", reason: "", cost: 2 },
    here.env,
  )
  expect(await here.json("report")).toMatchObject({ entries: [{ outcome: "done", cost: 2 }] })
  expect([readOutcomes({ env: here.env }).length, here.alerts()]).toEqual([1, []])
})

test("a reply to a job has the job's whole cap, is shown with its run, and knows that its change was discarded", async () => {
  await using here = await checkout()
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work", "--max-daily-cost", "3")
  here.model.script({ text: "Done", ...DOLLAR }, bash("touch made"), "Done")
  for (const _ of [1, 2]) await here.perks("scheduler", "run", job.id)
  await here.perks("discard", job.id)
  const { id } = await here.json("reply", job.id, "Try again")
  expect(await here.json("show", id)).toMatchObject({ answer: "Try again", limits: { maxCost: 3 } })
  expect(here.model.requests.at(-1).last).toContain("has discarded your earlier changes")
})

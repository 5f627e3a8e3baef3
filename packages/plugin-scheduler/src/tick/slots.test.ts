import { afterEach, beforeEach, expect, setDefaultTimeout, setSystemTime, test } from "bun:test"
import { readFileSync, writeFileSync } from "node:fs"
import { readOutcomes, recordOutcome } from "@agent-perks/ledger"
import type { Sandbox } from "@agent-perks/testkit"
import { tailLog } from "../log.ts"
import { deleteJob, updateJob } from "../manage.ts"
import { ALERTS, addJob, alertsOf, claimUpTo, projectOf, schedulerSandbox } from "../scheduler.fixture.ts"
import { jobFile, locateJob, readJob } from "../store.ts"
import { listJobs, viewJob } from "../view.ts"
import { MINUTE } from "../zone.ts"
import { tick } from "./tick.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeEach(async () => {
  // This stand-in for OpenCode only records that it was started.
  const host =
    '#!/bin/sh\n[ "$1" = --version ] && exec echo 1.19.5\n[ "$1" = models ] && exit\necho >> ~/started\necho broken install >&2\nexit 1\n'
  const files = { "~/host": host, "~/started": "" }
  sandbox = await schedulerSandbox({ files: { ...files, "~/.config/tfcode/tfcode.json": { notifications: ALERTS } } })
  sandbox.env.PERKS_HOST_BIN = sandbox.path("~/host")
})
afterEach(() => sandbox.dispose())

const at = (id, time) => tick(sandbox.env, id, { clock: () => new Date(time).getTime() })
const outcomes = () => readOutcomes({ env: sandbox.env }).map(({ outcome }) => outcome)
const view = (id) => viewJob(sandbox.env, readJob(sandbox.env, id))
const update = (id, changes) => updateJob(projectOf(sandbox, "crontab"), id, changes)
async function idleRoutine(cron, from, more = {}) {
  const id = await addJob(sandbox, { cron, gate: { command: "true" }, ...more })
  claimUpTo(sandbox, id, from)
  return id
}

test("1,000 idle ticks start no host and call no model; each is logged, and they leave one outcome record", async () => {
  const start = Date.parse("2027-02-01T00:00Z")
  const id = await idleRoutine("* * * * *", start)
  for (let minute = 1; minute <= 1000; minute++) expect((await at(id, start + minute * MINUTE)).gate).toBe("idle")
  expect([sandbox.read("~/started"), sandbox.model.requests.length]).toEqual(["", 0])
  expect(tailLog(sandbox.env, id, 2000).match(/skipped: Nothing to do/g)).toHaveLength(1000)
  expect(outcomes()).toEqual(["skipped"])
}, 120_000)

test.each([
  ["30 2 * * *", "2027-03-13T12:00Z", "2027-03-14T07:30:00.000Z"],
  ["30 1 * * *", "2027-11-06T12:00Z", "2027-11-07T05:30:00.000Z"],
])("%s runs once in the night that the clocks change", async (cron, from, slot) => {
  const id = await idleRoutine(cron, from, { timezone: "America/New_York" })
  const ran = []
  for (let quarter = 0; quarter < 96; quarter++) {
    const now = Date.parse(from) + quarter * 15 * MINUTE
    if (await at(id, now)) ran.push(new Date(now).toISOString())
  }
  expect(ran).toEqual([slot])
})

test("missed slots are recorded, and caught up once, in the job's zone", async () => {
  const id = await idleRoutine("30 8 * * *", "2027-02-01T00:00Z", { timezone: "Asia/Tokyo" })
  expect(await at(id, "2027-02-04T03:00Z")).toMatchObject({ gate: "idle" })
  expect(await at(id, "2027-02-04T03:15Z")).toBeUndefined()
  expect(readOutcomes({ env: sandbox.env })[0]).toMatchObject({
    outcome: "missed",
    reason: expect.stringContaining("2 slots, from 2027-02-02T08:30"),
  })
})

test("with missed: skip, a late slot is recorded and not run", async () => {
  const id = await idleRoutine("30 8 * * *", "2027-02-01T00:00Z", { policy: { missed: "skip" } })
  expect(await at(id, "2027-02-01T08:45Z")).toMatchObject({ outcome: "missed" })
  expect(await at(id, "2027-02-02T08:30:59Z")).toMatchObject({ gate: "idle" })
})

test("a clock that is set back repeats no slot, and one that was years ahead does not stop the job", async () => {
  const id = await idleRoutine("0 * * * *", "2027-02-01T10:00Z")
  expect(await at(id, "2027-02-01T09:00Z")).toBeUndefined()
  claimUpTo(sandbox, id, "2027-02-01T18:00Z")
  expect(await at(id, "2027-02-01T10:00Z")).toMatchObject({ gate: "idle" })
  claimUpTo(sandbox, id, "2099-01-01T00:00Z")
  expect(await at(id, "2027-02-01T11:00Z")).toMatchObject({ gate: "idle" })
})

test("a job whose slot passed without a tick is listed as overdue, and a pause is not caught up", async () => {
  const id = await idleRoutine("0 0 1 1 *", "2020-01-01T00:00Z")
  expect((await listJobs(sandbox.env, sandbox.directory)).jobs).toMatchObject([{ status: "overdue" }])
  await update(id, { enabled: false })
  expect(await tick(sandbox.env, id)).toBeUndefined()
  await update(id, { enabled: true })
  expect(await tick(sandbox.env, id)).toBeUndefined()
})

test("outside its active hours, or with the perk off, not even the gate runs", async () => {
  const id = await idleRoutine("0 * * * *", "2027-02-01T02:30Z", {
    gate: { command: "exit 9", active_hours: "04:00-05:00" },
  })
  expect((await at(id, "2027-02-01T03:00Z")).reason).toContain("active hours")
  sandbox.write({ "tfcode.json": { perks: { scheduler: false } } })
  expect((await at(id, "2027-02-01T04:00Z")).reason).toBe("perks.scheduler is false.")
})

test("a host that never starts pauses the job, removes its entry and alerts, with Notifications never switched on", async () => {
  const id = await addJob(sandbox, { once: true, prompt: "Private words" }, "crontab")
  for (let run = 0; run < 3; run++)
    expect((await tick(sandbox.env, id, { trigger: "manual" })).reason).toContain("broken install")
  expect(outcomes()).toEqual(["failed", "failed", "failed", "needs-you"])
  expect(alertsOf(sandbox)).toMatchObject([{ body: expect.stringMatching(/Paused after 3 failures.*broken install/s) }])
  expect(sandbox.read("~/alerts")).not.toContain("Private")
  expect(await view(id)).toMatchObject({ enabled: false, last: { alert: "command sent" } })
  expect(sandbox.read("~/crontab")).toBe("")
  await update(id, { enabled: true })
  expect(readJob(sandbox.env, id).state.failures).toBe(0)
})

test("a pause sends its alert even when the project's settings are what is broken", async () => {
  const id = await addJob(sandbox, { policy: { pause_after_failures: 1 } })
  sandbox.write({ "tfcode.json": "{ broken" })
  expect((await tick(sandbox.env, id, { trigger: "manual" })).reason).toContain("tfcode.json")
  expect(alertsOf(sandbox)).toMatchObject([{ outcome: "needs-you" }])
})

test("a gate that works again clears its own failures, but not those of the runs", async () => {
  const id = await addJob(sandbox, { gate: { command: ". ./gate" } })
  for (const gate of ["exit 2", "exit 2", "true", "exit 2", "echo work", "true"]) {
    sandbox.write({ gate })
    await tick(sandbox.env, id, { trigger: "manual" })
  }
  expect(readJob(sandbox.env, id).state).toMatchObject({ failures: 1, gateFailures: 0 })
  expect((await view(id)).recent.map(({ gate }) => gate)).toEqual(["work", "failed", "failed", "failed"])
  expect((await listJobs(sandbox.env, sandbox.directory)).jobs).toMatchObject([
    { status: "failing", last: { outcome: "failed" } },
  ])
})

test("a job that cannot run is not shown as scheduled", async () => {
  const [id] = [await addJob(sandbox, {}, "systemd"), await addJob(sandbox)]
  const statuses = async () => (await listJobs(sandbox.env, sandbox.directory)).jobs.map(({ status }) => status)
  expect(await statuses()).toEqual(["scheduled", "stranded"])
  sandbox.write({ "tfcode.json": { perks: { scheduler: false } } })
  expect(await statuses()).toEqual(["stranded", "stranded"])
  const problems = [expect.stringContaining("perks.scheduler is false")]
  expect(await viewJob(sandbox.env, readJob(sandbox.env, id))).toMatchObject({
    status: "stranded",
    can_fire: false,
    problems,
  })
  expect(
    (await viewJob(sandbox.env, { ...readJob(sandbox.env, id), directory: sandbox.path("moved") })).problems[0],
  ).toContain("no longer exists")
})

test("the next runs are correct after the clock was wrong", async () => {
  const id = await idleRoutine("* * * * *", Date.now() + 60 * MINUTE)
  expect(Date.parse((await viewJob(sandbox.env, readJob(sandbox.env, id))).next[0])).toBeGreaterThan(
    Date.parse(readJob(sandbox.env, id).state.claimed),
  )
  claimUpTo(sandbox, id, "2999-01-01T00:00Z")
  expect((await listJobs(sandbox.env, sandbox.directory)).jobs[0].next).not.toStartWith("2999")
})

test("neither a test nor another zone gets past the daily cap and its alert", async () => {
  // Pago Pago and Kiritimati never have the same date.
  const id = await addJob(sandbox, { timezone: "Pacific/Pago_Pago" })
  const now = Date.now()
  const spending = { kind: "job", id, name: id, directory: sandbox.directory, outcome: "done", reason: "", cost: 5 }
  recordOutcome(spending, sandbox.env)
  const run = async (trigger) => (await tick(sandbox.env, id, { trigger, clock: () => now })).outcome
  expect([await run("test"), await run("manual"), await run("manual")]).toEqual(["budget", "budget", "skipped"])
  setSystemTime(now)
  await update(id, { timezone: "Pacific/Kiritimati" }).finally(() => setSystemTime())
  expect(await run("manual")).toBe("skipped")
})

test("a job is deleted even where the system refuses to remove its timer", async () => {
  const id = await addJob(sandbox, {}, "crontab")
  sandbox.write({ "~/no-crontab": "" })
  await expect(deleteJob(projectOf(sandbox), id)).rejects.toThrow("timer may be left")
  expect(locateJob(sandbox.env, id)).toBeUndefined()
})

test("OpenCode is restarted when it loses the race to create its database, but not after other errors", async () => {
  const id = await addJob(sandbox)
  const first = `[ -s ~/started ] || { echo > ~/started; echo "Failed query: CREATE TABLE" >&2; exit 1; }`
  sandbox.write({ "~/host": sandbox.read("~/host").replace("echo >>", `${first}\necho >>`) })
  expect((await tick(sandbox.env, id, { trigger: "manual" })).reason).toContain("broken install")
  expect(sandbox.read("~/started")).toBe("\n\n")
})

test("an unreadable job is kept, reported once, and hides no other", async () => {
  const [id] = [await addJob(sandbox), await addJob(sandbox)]
  const file = jobFile(sandbox.env, { id, directory: sandbox.directory })
  writeFileSync(file, "{ torn")
  for (let run = 0; run < 2; run++) await expect(tick(sandbox.env, id)).rejects.toThrow("Cannot read")
  expect([outcomes(), alertsOf(sandbox).length, readFileSync(file, "utf8")]).toEqual([["failed"], 1, "{ torn"])
  expect(await listJobs(sandbox.env, sandbox.directory)).toMatchObject({
    total: 1,
    unreadable: [expect.stringContaining(id)],
  })
})

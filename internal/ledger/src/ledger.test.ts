import { afterEach, expect, setSystemTime, spyOn, test } from "bun:test"
import { appendFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as fc from "fast-check"
import * as ledgers from "./index.ts"
import { outcomeFolder, readOutcomes, recordOutcome } from "./index.ts"

const DAY = 86_400_000
const homes = []
afterEach(() => {
  setSystemTime()
  for (const home of homes.splice(0)) rmSync(home, { recursive: true })
})

function fresh() {
  homes.push(mkdtempSync(join(tmpdir(), "perks-")))
  return ledgers.openLedger({ HOME: homes.at(-1) })
}
const about = { kind: "run", name: "Work", directory: "/srv/shop" }
function open(ledger, id, stage, more = {}) {
  ledgers.openRow(ledger, { ...about, id, details: {}, ...more })
  ledgers.setStage(ledger, id, stage)
}
const end = (ledger, more) => recordOutcome({ ...about, outcome: "done", reason: "", ...more }, ledger.env)
const all = (ledger) => ledgers.rowsSince(ledger, 0)

test("the first release's records are taken in once, and the log is not read again", () => {
  const env = { HOME: homes[homes.push(mkdtempSync(join(tmpdir(), "perks-"))) - 1] }
  const old = (cost) =>
    `\n${JSON.stringify({ version: 1, at: new Date().toISOString(), ...about, outcome: "failed", reason: "", cost })}\n`
  const file = join(outcomeFolder(env), "current.jsonl")
  mkdirSync(outcomeFolder(env), { recursive: true })
  writeFileSync(file, `${old(1)}{"cut short`)
  end({ env }, { cost: 2 })
  appendFileSync(file, old(4))
  expect(all(ledgers.openLedger(env)).map(({ cost }) => cost)).toEqual([1, 2])
})

test("a record that the ledger could not take is taken from the log, once", () => {
  const ledger = fresh()
  end(ledger, { cost: 1 })
  ledger.query("PRAGMA query_only = ON")
  end(ledger, { cost: 2 })
  ledger.query("PRAGMA query_only = OFF")
  for (const _ of [1, 2]) expect(all(ledgers.openLedger(ledger.env)).map(({ cost }) => cost)).toEqual([1, 2])
})

test("a night of more records than the log holds loses none", () => {
  const ledger = fresh()
  for (let count = 0; count < 5000; count++) end(ledger, { cost: 0.5, handoff: "x".repeat(8000) })
  expect(readOutcomes({ env: ledger.env }).length).toBeLessThan(5000)
  expect(all(ledger).reduce((sum, { cost }) => sum + cost, 0)).toBe(2500)
})

test.each([
  ["is garbage", () => "This is not a database. ".repeat(100), /Cannot read .*ledger.db.* It is kept as/],
  ["is empty", () => "", /was lost or empty\. 1 of its entries/],
  ["has damaged pages after its first", (bytes) => bytes.fill(0xff, 4096), /malformed.* It is kept as/],
  ["has one damaged table", (bytes, page) => bytes.fill(0xff, (page - 1) * 4096, page * 4096), /malformed.* kept as/],
])("a ledger that %s is named, and its spending and changes come back from the log", (_, damage, message) => {
  const before = fresh()
  const change = { branch: "perks/a", files: 1 }
  end(before, { run: "a", outcome: "blocked", cost: 3, calls: 2, change })
  const [{ rootpage }] = before.query("SELECT rootpage FROM sqlite_master WHERE name = 'spending'")
  before.query("PRAGMA wal_checkpoint(TRUNCATE)")
  const bytes = readFileSync(join(before.folder, "ledger.db"))
  rmSync(before.folder, { recursive: true })
  mkdirSync(before.folder)
  writeFileSync(join(before.folder, "ledger.db"), damage(bytes, rootpage))

  const stderr = spyOn(process.stderr, "write").mockImplementation(() => true)
  const ledger = ledgers.openLedger(before.env)
  const refusal = ledgers.dailyRefusal(ledger, { maxDailyCost: 3, maxDailyCalls: 9 })
  const said = stderr.mock.calls.join()
  stderr.mockRestore()
  expect([said, refusal?.code]).toEqual([expect.stringMatching(message), "daily-limit"])
  expect(ledgers.spentToday(ledger)).toEqual({ cost: 3, calls: 2 })
  expect(all(ledger)).toMatchObject([{ cost: 3, attention: "needed", details: { change, workspace: "a" } }])
  if (said.includes("kept as")) expect(readdirSync(ledger.folder).join()).toContain("ledger.db.unreadable-")
})

test("rows go after 90 days, unless they need a person, have a change, are a job's newest, or the clock only jumped", () => {
  const ledger = fresh()
  const start = Date.now()
  end(ledger, { name: "done" })
  end(ledger, { name: "blocked", outcome: "blocked" })
  ledgers.updateDetails(ledger, end(ledger, { name: "changed" }).run, { change: { files: 1 } })
  end(ledger, { name: "yearly", kind: "job", id: "j" })
  const namesAfter = (days) => {
    setSystemTime(start + days * DAY)
    end(ledger, { name: "later" })
    return all(ledger).flatMap(({ name }) => (name === "later" ? [] : name))
  }
  expect(namesAfter(4000)).toEqual(["done", "blocked", "changed", "yearly"])
  expect(namesAfter(89)).toEqual(["done", "blocked", "changed", "yearly"])
  namesAfter(91)
  expect(namesAfter(93)).toEqual(["blocked", "changed", "yearly"])
})

test("an id is found by any unique start, and an ambiguous one is refused", () => {
  const ledger = fresh()
  for (const run of ["abc11111", "abd22222"]) end(ledger, { run })
  expect(ledgers.findRow(ledger, "ABC").id).toBe("abc11111")
  expect(() => ledgers.findRow(ledger, "ab")).toThrow("Several runs")
  for (const absent of ["", "%", "x"]) expect(() => ledgers.findRow(ledger, absent)).toThrow("There is no run")
})

test("slots go out in order, and are free again once the work has ended", () => {
  const ledger = fresh()
  for (const id of ["a", "b", "c"]) open(ledger, id, "admit")
  expect(["c", "b", "a", "c", "b", "c"].map((id) => ledgers.takeSlot(ledger, id, 2))).toEqual([
    false,
    false,
    true,
    false,
    true,
    false,
  ])
  ledgers.setStage(ledger, "a", "collect")
  expect(ledgers.takeSlot(ledger, "c", 2)).toBe(true)
})

test("a run whose work has ended can start no request", () => {
  const ledger = fresh()
  open(ledger, "a", "collect")
  expect(() => ledgers.admitRequest(ledger, "a", { maxCalls: 9, maxDailyCost: null, maxDailyCalls: 9 })).toThrow(
    "ended",
  )
})

test("a replayed delivery is one entry, and its cost still counts", () => {
  const ledger = fresh()
  const delivery = { kind: "delivery", name: "triage" }
  end(ledger, { ...delivery, id: "d1", outcome: "failed", cost: 1 })
  end(ledger, { ...delivery, id: "d2", outcome: "failed" })
  open(ledger, "again", "work", { ...delivery, ref: "d1" })
  end(ledger, { ...delivery, id: "d1", run: "again" })
  const listed = (list) => ledgers.newestRows(ledger, list, 9).map(({ ref, record }) => `${ref} ${record.outcome}`)
  expect([listed("needed"), listed("ended")]).toEqual([["d2 failed"], ["d1 done", "d2 failed"]])
  expect(all(ledger).map(({ cost }) => cost)).toEqual([1, 0, 0])
})

test("a clock that is set back frees no budget, and the next day has its own", () => {
  const ledger = fresh()
  const limits = { maxDailyCost: 1, maxDailyCalls: 9 }
  setSystemTime(new Date(2027, 0, 2, 1))
  open(ledger, "a", "work")
  ledgers.charge(ledger, "a", { cost: 1, tokens: 1 })
  setSystemTime(new Date(2027, 0, 1, 17))
  expect(ledgers.dailyRefusal(ledger, limits)?.code).toBe("daily-limit")
  setSystemTime(new Date(2027, 0, 3, 0, 1))
  expect(ledgers.dailyRefusal(ledger, limits)).toBeUndefined()
})

test("over any tries and kills of a delivery, one cap holds, and the log's records sum to what was spent", async () => {
  const steps = fc.array(fc.constantFrom("call", "call", "kill", "retry"), { maxLength: 20 })
  const property = fc.property(steps, (taken) => {
    const ledger = fresh()
    const caps = { maxCost: 4, maxCalls: 99, maxDailyCost: null, maxDailyCalls: 99 }
    let spent = 0
    open(ledger, "d", "work", { key: "k" })
    for (const step of taken) {
      if (step === "call" && !ledgers.admitRequest(ledger, "d", caps)) {
        ledgers.charge(ledger, "d", { cost: 1, tokens: 1 })
        spent++
      }
      if (step === "retry") ledgers.setStage(ledger, "d", "queued")
      if (step === "kill") end(ledger, { run: "d", outcome: "interrupted" })
      if (step !== "call") open(ledger, ledgers.rowWithKey(ledger, "k").id, "work", { key: "k" })
    }
    end(ledger, { run: "d" })
    expect(spent).toBe(Math.min(4, taken.filter((step) => step === "call").length))
    expect(all(ledger)).toMatchObject([{ cost: spent, calls: spent, record: { outcome: "done" } }])
    expect(readOutcomes({ env: ledger.env }).reduce((sum, { cost = 0 }) => sum + cost, 0)).toBe(spent)
  })
  await fc.assert(property, { seed: 1, numRuns: 30 })
})

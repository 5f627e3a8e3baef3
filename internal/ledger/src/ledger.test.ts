import { afterEach, expect, setSystemTime, test } from "bun:test"
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as fc from "fast-check"
import * as ledgers from "./index.ts"
import { outcomeFolder, readOutcomes, recordOutcome } from "./index.ts"
import { releaseRow } from "./locks.ts"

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
const open = (ledger, id, more = {}) => ledgers.openRow(ledger, { ...about, id, details: {}, ...more })
const end = (ledger, more) => recordOutcome({ ...about, outcome: "done", reason: "", ...more }, ledger.env)
const all = (ledger) => ledgers.rowsSince(ledger, 0)

test("the released version's records are taken in once, however often the log is read or added to", () => {
  const ledger = fresh()
  const old = (cost) =>
    `\n${JSON.stringify({ version: 1, at: new Date().toISOString(), ...about, outcome: "failed", reason: "", cost })}\n`
  const file = join(outcomeFolder(ledger.env), "current.jsonl")
  mkdirSync(outcomeFolder(ledger.env), { recursive: true })
  writeFileSync(file, `${old(1)}{"cut short`)
  end(ledger, { cost: 2 })
  for (const _ of [1, 2]) ledgers.importLog(ledger)
  appendFileSync(file, old(4))
  ledgers.importLog(ledger)
  expect(
    all(ledger)
      .map(({ cost }) => cost)
      .sort(),
  ).toEqual([1, 2, 4])
})

test("a night of more records than the log holds loses none", () => {
  const ledger = fresh()
  for (let count = 0; count < 5000; count++) end(ledger, { cost: 0.5, handoff: "x".repeat(8000) })
  expect(readOutcomes({ env: ledger.env }).length).toBeLessThan(5000)
  expect(all(ledger).reduce((sum, { cost }) => sum + cost, 0)).toBe(2500)
})

test("a ledger that is damaged is set aside, and filled again from the log", () => {
  const { env, folder } = fresh()
  recordOutcome({ ...about, outcome: "blocked", reason: "", cost: 3 }, env)
  rmSync(folder, { recursive: true })
  mkdirSync(folder)
  writeFileSync(join(folder, "ledger.db"), "This is not a database. ".repeat(100))
  const ledger = ledgers.openLedger(env)
  ledgers.importLog(ledger)
  expect(all(ledger)).toMatchObject([{ cost: 3, attention: "needed" }])
})

test("rows go after 90 days, unless they need a person or the clock only jumped", () => {
  const ledger = fresh()
  const start = Date.now()
  end(ledger, { name: "done" })
  end(ledger, { name: "blocked", outcome: "blocked" })
  const namesAfter = (days) => {
    setSystemTime(start + days * DAY)
    end(ledger, { name: "later" })
    return all(ledger).flatMap(({ name }) => (name === "later" ? [] : name))
  }
  expect(namesAfter(4000)).toEqual(["done", "blocked"])
  expect(namesAfter(89)).toEqual(["done", "blocked"])
  namesAfter(91)
  expect(namesAfter(93)).toEqual(["blocked"])
})

test("an id is found by any unique start, and an ambiguous one is refused", () => {
  const ledger = fresh()
  for (const run of ["abc11111", "abd22222"]) end(ledger, { run })
  expect(ledgers.findRow(ledger, "ABC").id).toBe("abc11111")
  expect(() => ledgers.findRow(ledger, "ab")).toThrow("Several runs")
  for (const absent of ["", "%", "x"]) expect(() => ledgers.findRow(ledger, absent)).toThrow("There is no run")
})

test("slots go out in order, and a killed run's slot is freed", () => {
  const ledger = fresh()
  for (const id of ["a", "b", "c"]) open(ledger, id)
  expect(["c", "b", "a", "c", "b", "c"].map((id) => ledgers.takeSlot(ledger, id, 2))).toEqual([
    false,
    false,
    true,
    false,
    true,
    false,
  ])
  releaseRow(ledger, "a")
  expect(ledgers.closeAbandoned(ledger)).toMatchObject([{ record: { run: "a", outcome: "interrupted" } }])
  expect([ledgers.closeAbandoned(ledger), ledgers.takeSlot(ledger, "c", 2)]).toEqual([[], true])
})

test("a clock that is set back frees no budget, and the next day has its own", () => {
  const ledger = fresh()
  const limits = { maxDailyCost: 1, maxDailyCalls: 9 }
  setSystemTime(new Date(2027, 0, 2, 1))
  open(ledger, "a")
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
    open(ledger, "d", { key: "k" })
    for (const step of taken) {
      if (step === "call" && !ledgers.admitRequest(ledger, "d", caps)) {
        ledgers.charge(ledger, "d", { cost: 1, tokens: 1 })
        spent++
      }
      if (step === "retry") ledgers.queueRow(ledger, "d")
      if (step === "kill") releaseRow(ledger, "d")
      ledgers.closeAbandoned(ledger)
      if (step !== "call") open(ledger, ledgers.rowWithKey(ledger, "k").id, { key: "k" })
      ledgers.importLog(ledger)
    }
    end(ledger, { run: "d" })
    expect(spent).toBe(Math.min(4, taken.filter((step) => step === "call").length))
    expect(all(ledger)).toMatchObject([{ cost: spent, calls: spent, record: { outcome: "done" } }])
    expect(readOutcomes({ env: ledger.env }).reduce((sum, { cost = 0 }) => sum + cost, 0)).toBe(spent)
  })
  await fc.assert(property, { seed: 1, numRuns: 30 })
})

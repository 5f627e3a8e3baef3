import { afterAll, expect, setSystemTime, test } from "bun:test"
import { openLedger, recordOutcome } from "@agent-perks/ledger"
import * as fc from "fast-check"
import { withoutMarkers } from "../runs/render.ts"
import { machine } from "../runs/runs.fixture.ts"
import { findRows } from "./filters.ts"

const here = await machine()
afterAll(() => here.dispose())
const ledger = openLedger(here.env)
const earlier = new Date(Date.now() - 3 * 86_400_000)
const day = earlier.toLocaleDateString("sv")

const record = (name, project, outcome, more) =>
  recordOutcome({ kind: "run", name, directory: `/projects/${project}`, outcome, reason: "", ...more }, here.env).run
setSystemTime(earlier)
const old = record("Round the Café's tax", "shop", "failed", { cost: 2 })
record("Move the index", "search", "done", { handoff: "It is in Postgres now." })
setSystemTime()
record("Round the scores", "search", "timed-out", { cost: 0.5 })
const namesOf = (filters) => findRows(ledger, filters, 10).rows.map(({ name }) => name)

test("runs are found by words, project, day and outcome, the newest first", () => {
  expect(namesOf({ search: "round" })).toEqual(["Round the scores", "Round the Café's tax"])
  expect(namesOf({ search: "CAFE rou" })).toEqual(["Round the Café's tax"])
  expect(namesOf({ search: "postgres" })).toEqual(["Move the index"])
  expect(namesOf({ search: old })).toEqual(["Round the Café's tax"])
  expect(namesOf({ project: "search", day })).toEqual(["Move the index"])
  expect(namesOf({ project: "/projects/search", outcome: "timed-out" })).toEqual(["Round the scores"])
})

test("a run that ends after a search is found by the next one", () => {
  expect(namesOf({ search: "latecomer" })).toEqual([])
  record("Latecomer", "shop", "done")
  expect(namesOf({ search: "latecomer" })).toEqual(["Latecomer"])
})

test("the start of a word finds every word that has it, be they few or many", () => {
  const found = () => findRows(ledger, { search: "Tick" }, 50).rows.length
  for (const name of ["tick", "ticks", "tick2", "tické", "tickЖ", "stick"]) record(name, "shop", "done")
  expect(found()).toBe(5)
  for (let index = 0; index < 20; index++) record(`ticket${index}`, "shop", "done")
  expect(found()).toBe(25)
})

test("no word is read as an operator", () => {
  expect(namesOf({ search: "index OR tax" })).toEqual([])
  const pieces = fc.constantFrom('"', "*", " ", "NOT", "(", "tags:", "^", "-", "\0", "a", "é", "'", "NEAR(")
  fc.assert(
    fc.property(fc.array(pieces), (words) => void expect(namesOf({ search: `zzz ${words.join("")}` })).toEqual([])),
    { seed: 1, numRuns: 200 },
  )
})

test("perks report has the filters, finds what was dismissed, and names a filter that is wrong", async () => {
  await here.perks("dismiss", old)
  const found = await here.json("report", "--search", "round")
  expect([found.cost, found.entries.at(-1).run, found.hasMore]).toEqual([2.5, old, false])
  expect((await here.perks("report", "--search", "round", "--limit", "1")).stdout).toContain("Raise --limit")
  for (const [flag, value, message] of [
    ["--day", "2027-02-30", "is no day"],
    ["--outcome", "faild", '"failed"'],
    ["--project", "shp", '"shop"'],
  ])
    expect((await here.perks("report", flag, value)).stderr).toContain(message)
})

test("only a real marker is taken out of a reply", () => {
  const ownWords = ["It prints `JOB_FAILED` then.", "Read `opts[silent]` first.", "```\n[goal:complete]\n```"]
  expect(ownWords.map(withoutMarkers)).toEqual(ownWords)
  const marked = ["Done.\n[goal:complete]", "Done. **[goal:complete]**", "JOB_FAILED: Done.", "Done.\n`[silent]`"]
  expect(marked.map(withoutMarkers)).toEqual(marked.map(() => "Done."))
})

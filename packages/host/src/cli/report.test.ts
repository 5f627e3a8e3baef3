import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { recordOutcome } from "@agent-perks/ledger"
import { createSandbox } from "@agent-perks/testkit"
import { perks } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const sandbox = await createSandbox()
afterAll(sandbox.dispose)
const record = (kind, name, outcome, more) =>
  recordOutcome({ kind, name, outcome, reason: `why ${outcome}`, directory: "/srv/it's mine", ...more }, sandbox.env)

record("job", "backup", "failed", { sessionID: "ses_1", cost: 0.5, handoff: "The disk is \u001b[31mfull" })
for (let tick = 0; tick < 500; tick++) record("job", "inbox", "quiet")
record("goal", "tests pass", "done", { sessionID: "ses_2", cost: 2, within: { kind: "job", name: "nightly" } })
record("job", "nightly", "done", { sessionID: "ses_2", cost: 2 })
record("goal", "port it", "budget", { sessionID: "ses_3", cost: 1 })
record("goal", "port it", "done", { sessionID: "ses_3", cost: 1 })
record("loop", "fix-bug", "interrupted", { sessionID: "ses_4", cost: 0.25, within: { kind: "route", name: "issues" } })

test("a list gives a plain prompt's answer, and names a run's own goal once", async () => {
  await using other = await createSandbox()
  const done = (more) => recordOutcome({ kind: "run", outcome: "done", directory: "/srv/shop", ...more }, other.env)
  done({ name: "Count them", code: "answered", reason: "The agent answered.", handoff: "There are 12." })
  const goal = { sessionID: "ses_1", reason: "`npm test` passed.\n# todo 0" }
  done({ ...goal, kind: "goal", name: "Fix it", within: { kind: "run", name: "perks run" } })
  done({ ...goal, name: "/goal Fix it" })
  const { stdout } = await perks(other, "report")
  expect(stdout).toContain("Count them  [shop]\n      There are 12.\n")
  expect(stdout).toContain("/goal Fix it  [shop]\n      `npm test` passed.\n      opencode ")
})

test("what needs a person comes first, on one screen, with how to reopen it", async () => {
  const { stdout } = await perks(sandbox, "report")
  expect(stdout).toMatch(
    /\$4\.75 spent\.\n\nNeeds you \(2\)\n.*Loop interrupted.*fix-bug[\s\S]*Job failed \(\$0\.50\): backup[\s\S]*\nDone \(2\)/,
  )
  expect(stdout).toContain(`Last words: The disk is full\n      opencode '/srv/it'"'"'s mine' --session ses_1`)
  expect(stdout).toContain("Goal done ($2.00): tests pass")
  expect(stdout).toContain("×500: inbox")
  expect(stdout.split("\n").length).toBeLessThan(32)
})

test("--json lists every record, and a resumed goal no longer needs anyone", async () => {
  const { entries, cost } = JSON.parse((await perks(sandbox, "report", "--json", "--since", "1h")).stdout)
  expect([entries.length, cost]).toEqual([505, 4.75])
  expect(entries.find(({ outcome }) => outcome === "budget").section).toBe("other")
})

test("--since takes a date, and names what else it takes", async () => {
  expect((await perks(sandbox, "report", "--since", "2999-01-01")).stdout).toStartWith(
    "Nothing has ended since 2999-01-01 00:00.\n\n1 from before that still need",
  )
  expect(await perks(sandbox, "report", "--since", "12")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("such as 90m"),
  })
})

test("a killed delivery's loop needs nobody once the gateway has gone on", async () => {
  record("delivery", "issues", "done", { sessionID: "ses_5" })
  const { entries } = JSON.parse((await perks(sandbox, "report", "--json")).stdout)
  expect(entries.find(({ name }) => name === "fix-bug")).toMatchObject({ section: "other", cost: 0.25 })
})

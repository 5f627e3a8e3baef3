// Where a run's check comes from: a job, the project, and the advice that gives a project one.
import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { recordOutcome } from "@agent-perks/ledger"
import { openChecker, verifyChange } from "@agent-perks/workspace/verify"
import { bash, machine } from "./runs.fixture.ts"
import { EDITS, shop } from "./shop.fixture.ts"

setDefaultTimeout(120_000)

describe("a job", async () => {
  const here = await shop()
  afterAll(here.dispose)
  const add = (...flags) => here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work", ...flags)
  async function tick({ id }, ...script) {
    here.model.script(...script)
    await here.perks("scheduler", "run", id)
    return here.json("show", id)
  }

  test("has its own check, and the project's once that is taken away", async () => {
    const job = await add("--check", "test -e made.md")
    expect(await tick(job, bash("touch made.md"), "Done")).toMatchObject({
      outcome: "done",
      verification: { verdict: "verified", command: "test -e made.md" },
    })
    await here.perks("scheduler", "update", job.id, "--check", "")
    expect(await tick(job, bash(EDITS.break), "Done", "Still done")).toMatchObject({
      outcome: "needs-you",
      code: "check-fails",
      verification: { command: "./check" },
    })
    expect(here.alerts().at(-1).body.split("\n")[0]).toContain("Fails: ")
  })

  test("that has nothing to report is verified all the same, if it has changed a file", async () => {
    const routine = await add("--kind", "routine")
    expect(await tick(routine, bash(EDITS.break), "ROUTINE_OK", "ROUTINE_OK")).toMatchObject({
      outcome: "needs-you",
      code: "check-fails",
    })
    expect(await tick(routine, bash(EDITS.feature), "ROUTINE_OK")).toMatchObject({
      outcome: "quiet",
      verification: { verdict: "verified" },
    })
  })
})

test("init and doctor suggest the check that they find, until the project has one", async () => {
  const files = { "package.json": { scripts: { test: "vitest run" } }, "pnpm-lock.yaml": "" }
  await using here = await machine({}, { scripted: true, files })
  const said = async () => [(await here.perks("init")).stdout, (await here.perks("doctor")).stdout]
  expect(await said()).toEqual(Array(2).fill(expect.stringContaining('"workspace": { "check": "pnpm test" }')))

  here.write({ "tfcode.json": { workspace: { check: "make test" } } })
  const [init, doctor] = await said()
  expect(init + doctor).not.toContain("pnpm test")
  expect(doctor).toContain("verified with `make test`")
})

test("a goal that has stalled on its check is shown with the end of the check's output", async () => {
  await using here = await machine({}, { scripted: true })
  const check = { passed: false, summary: "`make` exited with 1", output: `first\n${"ok\n".repeat(50)}not ok: refunds` }
  const goal = { kind: "goal", name: "Fix it", directory: here.directory, outcome: "stalled", reason: "No progress." }
  const { stdout } = await here.perks("show", recordOutcome({ ...goal, check }, here.env).run)
  expect(stdout).toMatch(/^output +`make` exited with 1.*not ok: refunds$/ms)
  expect(stdout).not.toContain("first")
})

test("a new test that hangs on the old code is stopped long before the check's own limit, and has failed there", async () => {
  await using here = await shop()
  const { directory: root, env } = here
  await here.sh(
    "echo 'fixed=1' >> lib.sh; echo 'test $fixed || sleep 600' > test/ends.sh; git add -A; git commit -qm Fix",
  )
  const [tip, base] = (await here.sh("git rev-parse HEAD HEAD^")).split("\n")
  await using checker = await openChecker({
    ...{ run: "r", command: "./check", env, clean: false, signal: new AbortController().signal },
    start: { root, prefix: "", head: base, commit: base },
    config: await loadConfig({ directory: root, env }),
  })
  // The limit is a minute at least, which is too long for a test.
  const check = (on, commit, options) => checker.check(on, commit, { ...options, limitMs: options.limitMs && 200 })
  const { verdict, checks } = await verifyChange({ ...checker, check }, { base, tip })
  expect([verdict, checks.at(-1).summary]).toEqual(["verified", "`./check` had not ended when it was stopped"])
})

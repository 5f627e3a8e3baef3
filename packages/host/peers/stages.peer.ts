// A runner is killed at each boundary between its stages, and at random moments in between. The next command has to make it good.
import { expect, test } from "bun:test"
import { readdirSync } from "node:fs"
import { openLedger, readOutcomes, readRow, unfinishedRuns } from "@agent-perks/ledger"
import { OPENCODE_LINE, waitFor } from "@agent-perks/testkit"
import { uncollectedRuns } from "@agent-perks/workspace"
import * as fc from "fast-check"
import { BIN } from "../src/hub.fixture.ts"
import { bash, checkout, DOLLAR, processesOf } from "../src/runs/runs.fixture.ts"
import { currentLedger } from "../src/runs/status.ts"

/** Another seed gives other moments. */
const seed = Number(process.env.CRASH_SEED ?? 1)
const KILLER = import.meta.resolve("./kill-runner.fixture.ts").replace("file://", "")

/** Each step changes a file, leaves a process behind, and only then says that it has happened. */
const step = (id, name) =>
  bash(
    `echo ${id} > ${name}; sleep 600 >/dev/null 2>&1 & : > "$HOME/did-${id}-${name}"; git add -A; sleep 0.02`,
    DOLLAR,
  )

async function runAndKill(here, id, at) {
  const from = here.model.requests.length
  here.model.script(step(id, "one"), step(id, "two"), { text: "Done", ...DOLLAR })
  const argv = [process.execPath, "--preload", KILLER, BIN, "run", "Work", "--quiet", "--detached-as", id]
  const { exitCode, stderr } = await here.spawn(argv, { env: { KILL_AT: JSON.stringify(at) } }).exited
  const ledger = openLedger(here.env)
  const left = readRow(ledger, id)
  await waitFor(async () => unfinishedRuns(await currentLedger(here.env)).length === 0, "the run to be finished")
  await waitFor(
    () => processesOf(here).length === 0,
    () => JSON.stringify(processesOf(here)),
  )
  return { left, exitCode, stderr, requests: here.model.requests.length - from }
}

async function expectMadeGood(here, id, { left, requests }) {
  const ledger = await currentLedger(here.env)
  const row = readRow(ledger, id)
  if (!row) return expect(requests).toBe(0)
  const done = readdirSync(here.home).flatMap((name) => name.split(`did-${id}-`).slice(1))
  const onBranch =
    done.length > 0 ? await here.sh(`git show ${done.map((name) => `perks/${id}:${name}`).join(" ")}`) : ""
  expect([onBranch, uncollectedRuns(ledger)]).toEqual([`${id}\n`.repeat(done.length), []])
  expect(row.details.change?.paths ?? []).toContainValues(done)
  // A reply that was on its way at the kill has not been charged. Every one whose tool has run has been.
  expect(row.cost).toBeWithin(Math.max(done.length, requests - 1), requests + 1)
  const outcome = left.details.result || left.stage === "ended" ? "done" : "interrupted"
  expect(readOutcomes({ env: here.env }).filter(({ run }) => run === id)).toMatchObject([{ outcome }])
  expect(readOutcomes({ env: here.env }).find(({ run }) => run === id).cost ?? 0).toBe(row.cost)
  // An alert is noted as sent only after it has been, so a kill during the sending repeats it rather than lose it.
  const alerts = here.alerts().filter(({ run }) => run === id)
  expect(alerts.length).toBeWithin(1, left.announce ? 3 : 2)
}

async function crashes(here, count, isBoundary) {
  const { stderr } = await runAndKill(here, "warm", {})
  const { stages: before, ms } = JSON.parse((await runAndKill(here, "whole", {})).stderr.split("\n").at(-1))
  expect(stderr).toContain("Run done")
  const boundaries = before.flatMap((stage, index) =>
    isBoundary(stage, before[index + 1]) ? { write: index + 1 } : [],
  )
  const delays = await fc.sample(fc.noBias(fc.nat(Math.floor(ms))), { seed, numRuns: 10 * count })
  const moments = [...boundaries, ...delays.map((afterMs) => ({ afterMs }))]
  const stages = []
  for (const [index, at] of moments.entries()) {
    const killed = await runAndKill(here, `k${index}`, at)
    await expectMadeGood(here, `k${index}`, killed).catch((error) => {
      throw new Error(`Killed at ${JSON.stringify(at)}, in the stage ${killed.left?.stage}: ${error.message}`)
    })
    // A run that was quicker than its timer was not killed, and does not count.
    if (killed.exitCode === null && stages.push(killed.left?.stage) === count) break
  }
  expect(stages).toHaveLength(count)
  expect(stages).toContainValues(["submit", "admit", "prepare", "work", "collect", "finish", "ended"])
}

// The scripted backend is the same on both lines.
test.skipIf(OPENCODE_LINE === 1)(
  "200 kills on the scripted backend",
  async () => {
    await using here = await checkout({ max_daily_cost: null })
    here.write({ "notes.txt": "uncommitted\n" })
    await crashes(here, 200, () => true)
  },
  600_000,
)

test("20 kills in OpenCode", async () => {
  await using here = await checkout({ max_daily_cost: null }, { scripted: false })
  await crashes(here, 20, (stage, next) => stage !== next)
}, 600_000)

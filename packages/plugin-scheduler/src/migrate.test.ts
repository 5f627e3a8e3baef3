import { expect, test } from "bun:test"
import { readFileSync, writeFileSync } from "node:fs"
import { newestRows, openLedger, readOutcomes } from "@agent-perks/ledger"
import { addJob } from "./scheduler.fixture.ts"
import { scriptedSandbox } from "./scripted.fixture.ts"
import { jobFile, readJob } from "./store.ts"
import { viewJob } from "./view.ts"

test("a job of format 1 keeps a history that only its file has, and the run that was killed with its cost", async () => {
  await using sandbox = await scriptedSandbox()
  const { env, directory } = sandbox
  const id = await addJob(sandbox)
  const file = jobFile(env, { id, directory })
  const { in_place: _, state, ...job } = JSON.parse(readFileSync(file, "utf8"))
  const recent = [
    { at: "2026-02-01T00:00:00.000Z", outcome: "failed", reason: "No key", gate: "work", alert: "ntfy sent", cost: 1 },
    { at: "2026-01-01T00:00:00.000Z", outcome: "done", reason: "Fine", sessionID: "ses_1" },
  ]
  const running = { since: new Date().toISOString(), sessionID: "ses_2", cost: 2 }
  writeFileSync(file, JSON.stringify({ ...job, version: 1, state: { ...state, recent, last: recent[0], running } }))

  for (const _ of [1, 2]) readJob(env, id)
  expect(await viewJob(env, readJob(env, id))).toMatchObject({
    in_place: true,
    status: "failing",
    spent_today: 2,
    recent: [{ outcome: "interrupted", sessionID: "ses_2", cost: 2 }, ...recent],
  })
  expect(newestRows(openLedger(env), "needed", 9)).toMatchObject([{ record: { outcome: "interrupted" } }])
  expect([readOutcomes({ env }).length, JSON.parse(readFileSync(file, "utf8")).version]).toEqual([1, 2])
}, 60_000)

import { afterAll, expect, test } from "bun:test"
import { text } from "node:stream/consumers"
import { readOutcomes } from "@agent-perks/ledger"
import { createSandbox, listen } from "@agent-perks/testkit"
import { finishRun } from "./finish.ts"

const sandbox = await createSandbox()
const received = []
const server = await listen(async (request, response) => {
  received.push({ body: await text(request) })
  response.end()
})
afterAll(() => Promise.all([sandbox.dispose(), server.close()]))
const { directory, env } = sandbox

test("an outcome alerts with no host, as the perk or a listing says", async () => {
  const record = { kind: "job", name: "backup", outcome: "failed", reason: "no key", directory, turns: 2, cost: 0.5 }
  const notifications = { desktop: false, ntfy: server.url }
  async function bodies(settings, options, more) {
    sandbox.write({ "tfcode.json": settings })
    await finishRun({ kind: "job", name: "backup", directory }, { ...record, ...more }, { env, ...options })
    return received.splice(0).map(({ body }) => body)
  }
  const whole = ["Job failed (2 turns, $0.50)\nbackup\nno key"]
  expect(await bodies({ notifications })).toEqual([])
  expect(await bodies({ notifications }, { always: true })).toEqual(whole)
  expect(await bodies({ notifications, perks: { notifications: false } }, { always: true })).toEqual([])
  expect(await bodies({ plugin: [["@agent-perks/plugin-notify@0.1.0", notifications]] })).toEqual(whole)
  const guarded = { notifications, perks: { notifications: true, vibeguard: true } }
  expect(await bodies(guarded, {}, { masked: false })).toEqual(["Job failed (2 turns, $0.50)"])
  expect(await bodies(guarded, {}, { masked: true })).toEqual(whole)
  const token = ["ghp", "Cn4ry7Qx2Lm9Vt5Kd8Wp3Zb6Hs1Jf0Ga4Ue2"].join("_")
  expect(await bodies(guarded, {}, { reason: `The gate printed ${token}` })).toEqual([
    "Job failed (2 turns, $0.50)\nbackup\nThe gate printed [redacted github token]",
  ])
  expect(await bodies(guarded, {}, { outcome: "quiet" })).toEqual([])
})

test("when the project's settings are broken, the user's own send an alert with none of the run's words", async () => {
  const notifications = { desktop: false, ntfy: server.url }
  sandbox.write({
    "tfcode.json": "{ oops",
    "~/.config/tfcode/tfcode.json": { notifications, perks: { notifications: true } },
  })
  await finishRun({ kind: "run", name: "use hunter2", directory }, { outcome: "failed", reason: "hunter2" }, { env })
  expect(received.splice(0)).toEqual([{ body: "Run failed\nIts settings cannot be read. See: perks report" }])
  expect(readOutcomes({ env }).at(-1)).toMatchObject({ kind: "run", reason: "hunter2" })
})

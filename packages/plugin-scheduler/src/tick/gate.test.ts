import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test"
import { rmSync } from "node:fs"
import type { Sandbox } from "@agent-perks/testkit"
import { addJob } from "../scheduler.fixture.ts"
import { scriptedSandbox } from "../scripted.fixture.ts"
import { readJob } from "../store.ts"
import { applyMarkers } from "./agent.ts"
import { checkGate, openCursor, openItems, withinActiveHours } from "./gate.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeAll(async () => {
  sandbox = await scriptedSandbox()
})
afterAll(() => sandbox.dispose())

async function routine(gate, more = {}) {
  const id = await addJob(sandbox, { gate, ...more })
  const check = () => checkGate(sandbox.env, readJob(sandbox.env, id))
  const found = async () => (await check()).outside.map(({ text }) => text).join()
  const advance = async () => {
    const { cursor } = await check()
    await openCursor(sandbox.env, id).update((stored) => Object.assign(stored, cursor))
  }
  return { check, found, advance }
}

test.each([["true"], ["echo ' '"], ["echo a | grep b"], ["echo progress >&2"]])("%s finds no work", async (command) => {
  expect((await (await routine({ command })).check()).idle).toContain("printed nothing")
})

test.each([
  ["exit 2", "exited with 2"],
  ["echo no route >&2; exit 1", "no route"],
  ["echo half done; exit 1", "half done"],
  ["no-such-program", "exited with 127"],
  ["kill -9 $$", "by a signal"],
])("%s is a failure", async (command, why) => {
  await expect((await routine({ command })).check()).rejects.toThrow(why)
})

test("a gate that hangs is a failure", async () => {
  await expect((await routine({ command: "sleep 60" }, { timeout: 0.1 })).check()).rejects.toThrow("did not end")
})

test("a gate has the job's saved variables, and not the caller's other ones", async () => {
  Object.assign(sandbox.env, { SAVED: "yes", OTHER: "no" })
  const { found } = await routine({ command: 'echo "$SAVED$OTHER $PERKS_LAST_SUCCESS"' }, { env: ["SAVED"] })
  expect(await found()).toMatch(/^yes \d{4}-/)
})

test("a changed output is work until the cursor advances", async () => {
  sandbox.write({ version: "1" })
  const { found, advance } = await routine({ output_of: "cat version" })
  await advance()
  expect(await found()).toBe("")
  sandbox.write({ version: "2" })
  expect([await found(), await found()]).toEqual(["2", "2"])
})

test("new, changed and removed files are work", async () => {
  sandbox.write({ "in [1]/a": "a", "in [1]/deep/b": "b", "src/c.md": "c", "src/node_modules/d.md": "d" })
  const { found, advance } = await routine({ files: ["in [1]", "src/**/*.md"] })
  await advance()
  sandbox.write({ "src/node_modules/d.md": "dd", "src/e.txt": "e" })
  expect(await found()).toBe("")
  sandbox.write({ "in [1]/deep/b": "bb", "src/f.md": "f" })
  rmSync(sandbox.path("in [1]/a"))
  expect(await found()).toBe("changed in [1]/deep/b\nnew src/f.md\nremoved in [1]/a")
})

test("a checklist is work while it has an open item, and a missing one is a failure", async () => {
  const { check } = await routine({ checklist_file: "TODO.md" })
  await expect(check()).rejects.toThrow("does not exist")
  sandbox.write({
    "TODO.md": "\ufeff# To do\r\n<!-- one\r\na line -->\r\n- [ ]\r\n-\r\n---\r\n* [X] Old\r\n  its detail\r\n",
  })
  expect((await check()).idle).toContain("no open item")
  expect(openItems("1. [x] a\n   - [ ] b\n- c\n#12 is open")).toEqual(["   - [ ] b", "- c", "#12 is open"])
})

test("active hours are in the job's zone, and may pass midnight", () => {
  const active = (active_hours, time) =>
    withinActiveHours({ gate: { active_hours }, timezone: "Asia/Tokyo" }, Date.parse(`2027-01-04T${time}+09:00`))
  expect(["08:59", "09:00", "17:00"].map((time) => active("9:00-17:00", time))).toEqual([false, true, false])
  expect(["23:00", "05:59", "12:00"].map((time) => active("22:00-06:00", time))).toEqual([true, true, false])
})

test.each([
  ["ROUTINE_OK", "quiet"],
  ["All is well.\n**ROUTINE_OK**", "quiet"],
  ["All is well. ROUTINE_OK", "quiet"],
  ["ROUTINE_OK\n<notes>seen 4</notes>", "quiet"],
  ["ROUTINE_OK does not apply: the disk is full.", "done"],
  ["The disk is full, so not ROUTINE_OK", "done"],
  ["JOB_FAILED: the backup did not run", "failed"],
  ["**JOB_FAILED**: no route", "failed"],
  ["JOB_FAILED: no route\nROUTINE_OK", "failed"],
  ["JOB_FAILED: no route\nI can try again later.", "failed"],
  ["I did not have to write JOB_FAILED: it worked.", "done"],
])("the reply %j is %s", (text, outcome) => {
  expect(applyMarkers({ outcome: "done", reason: "", ownText: text, text, safeText: text }, true).outcome).toBe(outcome)
})

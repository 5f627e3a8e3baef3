import { afterEach, beforeEach, expect, setDefaultTimeout, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { recordOutcome } from "@agent-perks/ledger"
import { loadSetup } from "../../../plugin-gateway/src/config/load.ts"
import { Store } from "../../../plugin-gateway/src/queue/store.ts"
import { addJob, claimUpTo } from "../../../plugin-scheduler/src/scheduler.fixture.ts"
import { readJob } from "../../../plugin-scheduler/src/store.ts"
import { machine } from "../runs/runs.fixture.ts"
import { createSite } from "./site.ts"

setDefaultTimeout(60_000)
let [here, site] = []
beforeEach(async () => {
  here = await machine({}, { scripted: true })
  site = createSite(here.env, here.directory)
})
afterEach(() => here.dispose())

const read = async (path) => (await site(new Request(`http://localhost/${path}`))).text()
async function act(fields) {
  const body = new URLSearchParams({ action: "panel", ...fields })
  const sent = await site(new Request("http://localhost/act", { method: "POST", body }))
  for (;;) {
    const notice = /<div id="notice"[\s\S]*?<\/p>/.exec(await read(sent.headers.get("location")))[0]
    if (!notice.includes('data-state="busy"')) return notice
    await Bun.sleep(50)
  }
}

test("a job that has not fired needs the user, on the page and in the report", async () => {
  const id = await addJob(here, { name: "nightly", cron: "0 3 * * *" })
  expect((await here.json("report")).overdue).toEqual([])
  claimUpTo(here, id, Date.now() - 3 * 86_400_000)
  expect(await read("")).toMatch(/1 thing needs you[\s\S]*nightly[\s\S]*nothing has started it/)
  expect((await here.perks("report")).stdout).toMatch(/Jobs that did not fire.*\n +nightly/)
})

test("a job is paused even if its project's settings are broken, and a resume then says what is wrong", async () => {
  const target = await addJob(here, { name: "nightly" })
  here.write({ "tfcode.json": "{ broken" })
  expect(await act({ perk: "scheduler", name: "pause", target })).toContain("was paused")
  expect(readJob(here.env, target).enabled).toBe(false)
  expect(await act({ perk: "scheduler", name: "resume", target })).toMatch(/role="alert"[\s\S]*tfcode\.json/)
})

test("a dead delivery has its reason and a Replay wherever it is listed, and a done one asks first", async () => {
  here.write({
    "tfcode.json": { gateway: { secret: "a-secret-for-the-tests", routes: { triage: { prompt: "Look" } } } },
  })
  const { env, directory } = here
  const store = new Store((await loadSetup(await loadConfig({ directory, env }))).folder, () => {})
  here.onDispose(() => store.close())
  for (const id of ["lost", ..."123456789"]) {
    store.transaction(() => store.admit({ route: "triage", id, event: id, receivedAt: Date.now(), values: {} }, true))
    const stored = store.claim(false)
    store.update(stored, id === "lost" ? "dead" : "done", { ...stored.progress, reason: "The forge said no." })
  }
  const fields = { kind: "delivery", name: "triage", id: "lost", directory, outcome: "failed", reason: "No." }
  const { run } = recordOutcome(fields, env)

  const routes = await read("jobs")
  expect(routes).toContain("Its gateway is not running")
  expect(routes).toMatch(/>lost<[\s\S]*data-question="">[\s\S]*Replay[\s\S]*The forge said no/)
  expect(routes.match(/data-question="This delivery has been dealt with/g)).toHaveLength(8)
  for (const path of ["", `run?id=${run}`]) expect(await read(path)).toContain(">Replay<")
})

import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { openLedger, openRow, readRow, recordOutcome, setSession } from "@agent-perks/ledger"
import { replyTo } from "./actions.ts"
import { bash, machine } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

const loops = { definitions: { one: { steps: [{ name: "build", prompt: "Make the change." }] } } }
const here = await machine({}, { files: { "tfcode.json": { loops } } })
afterAll(async () => {
  await here.perks("stop", "--all")
  await here.dispose()
})

const hanging = (runs) => runs[0]?.tool === "bash sleep 600"

test("a reply carries on a goal whose run was killed", async () => {
  here.model.script(bash("sleep 600"), "Finished.\n[goal:complete]")
  const run = here.start(["run", "/goal Build the shed"])
  const [{ id, session }] = await here.ps(hanging)
  await run.kill()
  await here.ps((runs) => runs.length === 0)
  expect(await here.json("reply", id, "Use oak")).toMatchObject({ exitCode: 0, code: "done", session })
  expect(here.model.requests.at(-1).last).toContain("Use oak")
})

test("a reply carries on a loop that was stopped", async () => {
  here.model.script(bash("sleep 600"))
  here.model.otherwise = "Changed."
  here.start(["run", "/loop one Fix the door"])
  const [{ id, session }] = await here.ps(hanging)
  await here.perks("stop", id)
  const from = here.model.requests.length
  const reply = await here.json("reply", id, "Use brass")
  expect(here.model.requests[from].last).toContain("Use brass")
  expect(await here.json("show", reply.id)).toMatchObject({ session, inner: [{ kind: "loop" }] })
})

test("a reply to the goal inside a delivery is confined as the delivery was, or refused", () => {
  const ledger = openLedger(here.env)
  const route = { kind: "route", name: "triage" }
  const about = { name: "triage", directory: here.directory, outcome: "blocked", reason: "Which one?" }
  const endGoal = (sessionID) =>
    readRow(ledger, recordOutcome({ ...about, kind: "goal", sessionID, within: route }, here.env).run)
  const carryOver = { plugins: ["confine"], maxCost: 4, confinedEnv: [["TOKEN", null]] }
  openRow(ledger, { ...about, id: "outer", kind: "delivery", details: { starter: route, carryOver } })
  setSession(ledger, "outer", "ses_a")
  const goal = endGoal("ses_a")
  recordOutcome({ ...about, kind: "delivery", run: "outer" }, here.env)
  expect(replyTo(ledger, goal, "That")).toMatchObject({
    ...carryOver,
    confinedEnv: { TOKEN: null },
    prompt: "/goal resume",
  })
  expect(() => replyTo(ledger, endGoal("ses_b"), "That")).toThrow("part of a delivery")
})

test("a killed delivery takes no reply, and the report offers none", async () => {
  const ending = { kind: "delivery", name: "triage", outcome: "interrupted", reason: "Killed", sessionID: "ses_c" }
  const { run } = recordOutcome({ ...ending, directory: here.directory }, here.env)
  expect((await here.perks("reply", run, "Go on")).stderr).toContain("The gateway tries it again")
  expect((await here.perks("report")).stdout.split(run)).toHaveLength(2)
})

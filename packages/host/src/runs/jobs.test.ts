import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { readOutcomes } from "@agent-perks/ledger"
import { waitFor } from "@agent-perks/testkit"
import { bash, machine } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

const here = await machine({}, { scripted: true })
afterAll(async () => {
  await here.perks("stop", "--all")
  await here.dispose()
})

const hang = bash("sleep 600")
const hanging = (runs) => runs[0]?.tool === "bash sleep 600"
const addJob = (...flags) => here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work", ...flags)

test("a job is stopped and answered, and keeps its session although the answer is working there", async () => {
  const job = await addJob("--session", "reuse")
  here.model.script(hang, hang)
  const tick = here.start(["scheduler", "run", job.id])
  const [{ session }] = await here.ps(hanging)
  expect(await here.json("stop", job.id)).toMatchObject([{ outcome: "cancelled" }])
  await tick.exited

  const { id } = await here.json("reply", job.id, "Go on", "--detach")
  expect(await here.ps(hanging)).toMatchObject([{ id, session }])
  await here.perks("scheduler", "run", job.id)
  expect(await here.json("show", job.id)).toMatchObject({ code: "session-busy" })
  await here.perks("stop", id)

  here.model.script("Done")
  await here.perks("scheduler", "run", job.id)
  expect(await here.json("show", job.id)).toMatchObject({ outcome: "done", session })
})

test("a killed job has one record and one alert, whoever finds it", async () => {
  const job = await addJob("--name", "killed")
  here.write({ "~/alerts": "" })
  here.model.script(hang)
  const tick = here.start(["scheduler", "run", job.id])
  await here.ps(hanging)
  await tick.kill()
  await Promise.all([here.perks("scheduler", "list"), here.perks("report")])
  await waitFor(() => here.alerts().length > 0, "the alert")
  await here.perks("scheduler", "tick", job.id)
  expect(readOutcomes({ env: here.env }).filter(({ id }) => id === job.id)).toMatchObject([{ outcome: "interrupted" }])
  expect(here.alerts()).toMatchObject([{ outcome: "interrupted" }])
})

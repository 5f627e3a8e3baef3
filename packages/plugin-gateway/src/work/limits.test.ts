import { expect, setDefaultTimeout, test } from "bun:test"
import { openLedger, readOutcomes, rowsSince } from "@agent-perks/ledger"
import { waitFor } from "@agent-perks/testkit"
import { gatewayProject } from "../gateway.fixture.ts"
import { localQueue } from "../queue/local.ts"
import { status } from "../status.ts"
import { agentRunner } from "./agent.ts"
import { startWorker } from "./worker.ts"

setDefaultTimeout(180_000)

const DOLLAR = { usage: { input: 500_000, output: 250_000 } }
const lookAround = () => ({ tool: "read", args: { filePath: "tfcode.json" }, ...DOLLAR })
const delivery = (id) => ({ route: "r", id, event: "", receivedAt: Date.now(), values: { "issue.title": "the login" } })

test("a delivery has one cap over all its tries, and one entry", async () => {
  await using project = await gatewayProject(
    { routes: { r: { prompt: "Fix {issue.title}", max_cost: 4 } } },
    { scripted: true },
  )
  project.model.otherwise = lookAround
  project.model.script(lookAround, lookAround, lookAround, { delayMs: 600_000 })
  const first = await project.start()
  await project.send("r", { issue: { title: "the login" } }, { id: "a" })
  await waitFor(() => project.model.requests.length === 4, "the fourth request", 100_000)
  await first.kill()
  await project.start()
  expect(await project.reaches("a", "dead")).toMatchObject({ outcome: "budget", cost: 4 })
  const records = await waitFor(
    () => readOutcomes({ env: project.env }).at(-1)?.outcome === "budget" && readOutcomes({ env: project.env }),
  )
  expect(records.reduce((sum, { cost }) => sum + cost, 0)).toBe(4)
  expect(rowsSince(openLedger(project.env), 0)).toMatchObject([
    { cost: 4, calls: 5, details: { summary: "Fix the login" } },
  ])
})

test("at the daily cap deliveries stay queued, where they are shown and can be cancelled", async () => {
  await using project = await gatewayProject(
    { concurrency: 1, routes: { r: {} } },
    { scripted: true, settings: { runs: { max_daily_cost: 1 } } },
  )
  project.model.otherwise = { text: "Answered", ...DOLLAR }
  await project.start()
  for (const id of ["a", "b", "c"]) await project.send("r", { id }, { id })
  await project.reaches("a", "done")
  await waitFor(() => openLedger(project.env).mark("daily alert") > 0, "the worker to find the budget used up")
  expect((await project.reaches("b", "pending")).run).toBeUndefined()
  expect([project.model.requests.length, (await status(project.env)).queued]).toEqual([
    1,
    expect.stringContaining("2 deliveries"),
  ])
  expect(JSON.parse((await project.cli("cancel", "--json")).stdout)).toEqual({ cancelled: ["b", "c"] })
  expect(await status(project.env)).toEqual({})
})

test("a finished run is not paid for again when its reply cannot be saved, even by the next worker", async () => {
  await using project = await gatewayProject({ routes: { r: {} } }, { scripted: true })
  const [setup, store] = [await project.setup(), await project.store()]
  const queue = localQueue(store, setup.settings)
  const context = { setup, runAgent: agentRunner(setup, store), log() {} }
  project.model.script("The one answer")
  let refused = false
  store.update = () => {
    refused = true
    throw new Error("database or disk is full")
  }
  const stop = startWorker(context, queue)
  await queue.add(delivery("a"))
  await waitFor(() => refused, "the save", 100_000)
  await stop()

  delete store.update
  project.onDispose(startWorker(context, queue))
  expect((await project.reaches("a", "done")).reply).toBe("The one answer")
  expect(project.model.requests).toHaveLength(1)
})

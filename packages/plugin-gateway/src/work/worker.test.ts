import { expect, setDefaultTimeout, test } from "bun:test"
import { readOutcomes } from "@agent-perks/ledger"
import { listen, waitFor } from "@agent-perks/testkit"
import { gatewayProject } from "../gateway.fixture.ts"
import { localQueue } from "../queue/local.ts"
import { startWorker } from "./worker.ts"

setDefaultTimeout(120_000)

const RESULT = {
  outcome: "done",
  reason: "",
  sessionID: "ses_1",
  turns: 1,
  tokens: 1,
  cost: 1,
  durationMs: 1,
  denied: [],
  warnings: [],
  ownText: "Hi",
  text: "Hi",
  safeText: "Hi",
  masked: false,
}

/** The worker's own logic, with a function in place of OpenCode. */
async function working(section, runAgent, options) {
  const project = await gatewayProject({ routes: { r: {} }, ...section }, options)
  const [setup, store] = [await project.setup(), await project.store()]
  const queue = localQueue(store, setup.settings)
  const stop = startWorker({ setup, runAgent, log() {} }, queue)
  project.onDispose(stop)
  return { ...project, stop, add: (id) => queue.add({ route: "r", id, event: "", receivedAt: Date.now(), values: {} }) }
}

test("takes a whole burst, and runs only `concurrency` of it at once", async () => {
  let [running, most] = [0, 0]
  await using worker = await working({ concurrency: 3 }, async () => {
    most = Math.max(most, ++running)
    await waitFor(() => most >= 3)
    await Bun.sleep(5)
    running--
    return RESULT
  })
  const ids = Array.from({ length: 20 }, (_, index) => `delivery-${index}.`)
  expect(await Promise.all(ids.map(worker.add))).toEqual(ids.map(() => "accepted"))
  for (const id of ids) await worker.reaches(id, "done")
  expect(most).toBe(3)
})

test("waits longer after each failed run, then keeps it as dead with all that it cost", async () => {
  const times = []
  await using worker = await working(
    { retry_seconds: 0.3 },
    async () => times.push(Date.now()) && { ...RESULT, outcome: "failed", cost: times.length },
  )
  await worker.add("a")
  expect(await worker.reaches("a", "dead")).toMatchObject({ failures: 3, cost: 3 })
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(300)
  expect(times[2] - times[1]).toBeGreaterThanOrEqual(600)
})

test.each(["timed-out", "budget"])("does not pay twice for a run that ended as %s", async (outcome) => {
  await using worker = await working({ retry_seconds: 0.01 }, async () => ({ ...RESULT, outcome }))
  await worker.add("a")
  expect(await worker.reaches("a", "dead")).toMatchObject({ outcome, cost: 1 })
})

test("tries again if OpenCode hung before there was a session", async () => {
  const results = [{ ...RESULT, outcome: "timed-out", sessionID: undefined }, RESULT]
  await using worker = await working({ retry_seconds: 0.01 }, async () => results.shift())
  await worker.add("a")
  expect((await worker.reaches("a", "done", "dead")).reply).toBe("Hi")
})

test("gives up on a delivery that has crashed five workers", async () => {
  await using worker = await working({}, async () => RESULT)
  await worker.stop()
  await worker.add("a")
  const [setup, store] = [await worker.setup(), await worker.store()]
  for (let crash = 0; crash < 5; crash++) {
    store.claim(false)
    store.recover()
  }
  worker.onDispose(startWorker({ setup, runAgent: async () => RESULT, log() {} }, localQueue(store, setup.settings)))
  expect((await worker.reaches("a", "done", "dead")).reason).toContain("killed each time")
})

test("an endpoint's error never repeats its secret path or credentials", async () => {
  const server = await listen(async ({ url, headers }, response) => {
    response.writeHead(404).end(`Cannot POST ${url} ${"x".repeat(130)} as ${headers.authorization.slice(7)}`)
  })
  const headers = { Authorization: `Bearer CANARY-${"b".repeat(60)}` }
  const deliver_extra = { url: `${server.url}/hooks/CANARY-path?key=CANARY-query`, headers }
  const section = { routes: { r: { deliver: "http", deliver_extra } }, max_deliver_attempts: 1 }
  await using worker = await working(section, async () => RESULT)
  worker.onDispose(() => server.close())
  await worker.add("a")
  const { reason } = await worker.reaches("a", "dead")
  expect(reason).toContain("answered 404 Cannot POST")
  expect(reason).not.toContain("CANARY")
})

test.each(["interrupted", "failed"])(
  "stopping gives back a run that ends as %s, and counts no failure",
  async (outcome) => {
    const interrupted = (_route, _delivery, signal) => waitFor(() => signal.aborted && { ...RESULT, outcome })
    await using worker = await working({}, interrupted)
    await worker.add("a")
    await worker.reaches("a", "running")
    await worker.stop()
    expect((await worker.reaches("a", "pending")).failures).toBe(0)
  },
)

test("a worker that is killed as it ends a delivery leaves one record, and nothing to run again", async () => {
  let runs = 0
  await using worker = await working({}, async () => ({ ...RESULT, id: `run${++runs}`, outcome: "budget" }))
  const store = await worker.store()
  const update = store.update.bind(store)
  let beforeTheEnd = {}
  store.update = (stored, state, progress, ...rest) => {
    if (state !== "dead") beforeTheEnd = progress
    update(stored, state, progress, ...rest)
  }
  await worker.add("a")
  await worker.reaches("a", "dead")
  update(store.list({ id: "a", limit: 1 })[0], "pending", beforeTheEnd)
  await worker.reaches("a", "dead")
  expect([runs, readOutcomes({ env: worker.env }).length]).toEqual([1, 1])
})

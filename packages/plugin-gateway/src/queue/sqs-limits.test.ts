import { expect, setDefaultTimeout, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { START } from "../delivery.ts"
import { gatewayProject } from "../gateway.fixture.ts"
import { encode } from "./message.ts"
import { AWS_ENV, startSqs } from "./sqs.fixture.ts"
import { takeFromSqs } from "./sqs-lease.ts"

setDefaultTimeout(180_000)

const send = ({ client, queue }, id) =>
  client.sendMessage({
    QueueUrl: queue.url,
    ...encode({ route: "r", id, event: "", receivedAt: Date.now(), values: {} }, START),
  })

test("a worker takes no more messages than it has slots for, and the others can be cancelled", async () => {
  await using sqs = await startSqs()
  await using project = await gatewayProject(
    { concurrency: 3, routes: { r: {} }, queue: sqs.queue },
    { env: AWS_ENV, scripted: true, settings: { runs: { max_parallel: 1 } } },
  )
  project.model.otherwise = { delayMs: 600_000 }
  await project.start()
  for (const id of ["a", "b", "c"]) await send(sqs, id)
  await waitFor(() => project.model.requests.length === 1, "the first request", 100_000)
  expect(JSON.parse((await project.cli("cancel", "--json")).stdout).cancelled.sort()).toEqual(["b", "c"])
})

test("a run that was refused for now is not counted as a failed attempt", async () => {
  await using sqs = await startSqs()
  await using project = await gatewayProject({ routes: { r: {} } })
  const take = takeFromSqs(sqs.client, sqs.queue, await project.store(), () => {})
  await send(sqs, "a")
  const failures = []
  for (const refusals of [1, 2, 2, 2]) {
    const lease = await take(AbortSignal.timeout(60_000))
    failures.push(lease.progress.failures)
    await lease.retry({ ...lease.progress, refusals }, 0)
  }
  expect(failures).toEqual([0, 0, 0, 1])
})

import { expect, setDefaultTimeout, test } from "bun:test"
import { freePort, waitFor } from "@agent-perks/testkit"
import { START } from "../delivery.ts"
import { gatewayProject, startSink } from "../gateway.fixture.ts"
import { encode } from "./message.ts"
import { AWS_ENV, startSqs } from "./sqs.fixture.ts"
import { takeFromSqs } from "./sqs-lease.ts"

setDefaultTimeout(120_000)

test("keeps a session's order, merges bursts, dead-letters, replays, and holds events while SQS is unreachable", async () => {
  await using sqs = await startSqs()
  await using sink = await startSink()
  const direct = { prompt: "{n}", deliver_only: true, deliver: "http", deliver_extra: { url: sink.url } }
  const routes = {
    ordered: { ...direct, session: "one" },
    burst: { ...direct, coalesce: { key: "k", window_seconds: 300 } },
  }
  const section = { routes, retry_seconds: 0.01, max_deliver_attempts: 2 }
  const away = { ...sqs.queue, endpoint: `http://127.0.0.1:${await freePort()}` }
  await using project = await gatewayProject(
    { ...section, queue: away },
    { env: { ...AWS_ENV, AWS_MAX_ATTEMPTS: "1" } },
  )
  const replies = () => sink.posts.map(({ body }) => body.reply)

  const cutOff = await project.start("--intake-only")
  expect((await project.send("ordered", { n: "0 🙂" })).code).toBe(202)
  for (const n of ["older", "old"]) await project.send("burst", { n })
  await waitFor(() => cutOff.output.stderr.includes("deliveries wait here"))
  await cutOff.kill()

  routes.burst.coalesce.window_seconds = 0.01
  project.configure({ ...section, queue: sqs.queue })
  await project.start()
  await project.send("burst", { n: "new" })
  for (const n of [1, 2, 3, 4]) await project.send("ordered", { n }, { id: `n${n}` })
  await project.reaches("n4", "done")
  await waitFor(() => replies().includes("new"))
  expect(replies().filter((reply) => reply !== "new")).toEqual(["0 🙂", "1", "2", "3", "4"])
  expect((await project.send("ordered", { n: 4 }, { id: "n4" })).status).toBe("duplicate")

  sink.status = 500
  await project.send("ordered", { n: "doomed" }, { id: "doomed" })
  await project.reaches("doomed", "dead")
  const { Messages } = await sqs.client.receiveMessage({ QueueUrl: sqs.queue.dead_letter_url, WaitTimeSeconds: 20 })
  expect(JSON.parse(Messages[0].Body)).toMatchObject({
    version: 2,
    job: { id: "doomed" },
    progress: { stage: "post", reply: { text: "doomed" } },
  })
  sink.status = 200
  await project.cli("replay", "doomed")
  await project.reaches("doomed", "done")
  expect(sink.posts.at(-1)).toMatchObject({ status: 200, body: { reply: "doomed" } })
})

test("a dead delivery whose dead-lettering failed is dead-lettered later with no new run, and runs again once redriven", async () => {
  await using sqs = await startSqs()
  await using project = await gatewayProject({})
  const { client, queue } = sqs
  const [store, { signal }] = [await project.store(), new AbortController()]
  const take = (more) => takeFromSqs(client, { ...queue, ...more }, store, () => {})(signal)
  const delivery = { route: "r", id: "a", event: "", receivedAt: Date.now(), values: {} }
  await client.sendMessage({ QueueUrl: queue.url, ...encode(delivery, START) })

  const lease = await take({ dead_letter_url: queue.url.replace("hooks", "absent"), visibility_seconds: 1 })
  await lease.finish(START, "dead")
  expect(await take()).toBeUndefined()
  const { Messages } = await client.receiveMessage({ QueueUrl: queue.dead_letter_url, WaitTimeSeconds: 20 })
  const MessageBody = Messages[0].Body
  await client.sendMessage({ QueueUrl: queue.url, MessageBody, MessageGroupId: "g", MessageDeduplicationId: "again" })
  const redriven = await take()
  await redriven.release()
  expect(redriven.delivery.id).toBe("a")
})

import { expect, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { gatewayProject, startSink } from "../src/gateway.fixture.ts"
import { AWS_ENV, startSqs } from "../src/queue/sqs.fixture.ts"

const taskOf = ({ last }) => /task-\d+/.exec(last)[0]

test("two workers on SQS share the work, keep a long run to themselves, and survive one being killed", async () => {
  await using sqs = await startSqs()
  await using sink = await startSink()
  const routes = { r: { prompt: "Do {task}", deliver: "http", deliver_extra: { url: sink.url } } }
  const machine = () =>
    gatewayProject(
      { routes, queue: { ...sqs.queue, visibility_seconds: 4 }, concurrency: 1, retry_seconds: 0.1 },
      { env: AWS_ENV },
    )
  await using intake = await machine()
  await using doomed = await machine()
  await using survivor = await machine()
  await intake.start("--intake-only")
  const victim = await doomed.start("--worker-only")
  await survivor.start("--worker-only")

  doomed.model.script((request) => taskOf(request), { text: "never", delayMs: 600_000 })
  // Its first answer waits until the other worker is stuck, and then for longer than a message stays invisible.
  survivor.model.script(async (request) => {
    await waitFor(() => doomed.model.requests.length === 2)
    return { text: taskOf(request), delayMs: 5000 }
  })
  survivor.model.otherwise = taskOf
  const tasks = ["task-1", "task-2", "task-3", "task-4"]
  for (const task of tasks) expect((await intake.send("r", { task })).code).toBe(202)
  const posted = () => sink.posts.filter(({ status }) => status === 200).map(({ body }) => body.reply)
  await waitFor(() => posted().length === 3, "three replies", 90_000)
  const stuck = taskOf(doomed.model.requests[1])
  expect(survivor.model.requests.map(taskOf)).not.toContain(stuck)

  sink.status = 500
  await victim.kill("SIGKILL")
  await waitFor(() => sink.posts.length > 3, "the other worker to take over", 90_000)
  sink.status = 200
  await waitFor(() => posted().length === 4)
  expect(posted().sort()).toEqual(tasks)
  expect(survivor.model.requests.map(taskOf).slice(2)).toEqual([stuck])
}, 300_000)

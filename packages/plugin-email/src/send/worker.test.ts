import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { checks } from "../doctor.ts"
import { encode } from "../message.ts"
import { AWS_ENV, startAws, startSmtp } from "../servers.fixture.ts"
import { settingsSchema } from "../settings.ts"
import { openQueue } from "./queue.ts"
import { openMailer } from "./smtp.ts"
import { drain } from "./worker.ts"

setDefaultTimeout(120_000)

const outer = { ...process.env }
const ENV = {
  ...AWS_ENV,
  AWS_PROFILE: "",
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  AWS_EC2_METADATA_DISABLED: "true",
}
const aws = await startAws()
beforeAll(() => void Object.assign(process.env, ENV))
afterAll(() => {
  for (const name of Object.keys(ENV)) delete process.env[name]
  Object.assign(process.env, outer)
  return aws[Symbol.asyncDispose]()
})

async function setUp(attributes) {
  const smtp = await startSmtp()
  const sqs = await aws.queue(undefined, attributes)
  const settings = settingsSchema.parse({ sqs, s3: aws.service, from: "bot@example.com" })
  const queue = openQueue(settings, sqs.queueUrl)
  const stopping = new AbortController()
  const running = []
  const email = { to: "a@example.com", from: { name: "N" }, subject: "S", html: "H", text: "T", attachments: [] }
  const stop = () => {
    stopping.abort()
    return Promise.all(running)
  }
  return {
    smtp,
    queue,
    stop,
    add: (fields) => queue.send(encode({ ...email, ...fields })),
    doctor: () => checks({ section: () => settings }),
    start(leaseSeconds = 300, concurrency = 2) {
      const reports = []
      const work = { queue, leaseSeconds, concurrency, signal: stopping.signal, report: (one) => reports.push(one) }
      running.push(drain({ ...work, mailer: openMailer(settings, smtp.url) }))
      return reports
    },
    [Symbol.asyncDispose]: () => stop().then(smtp[Symbol.asyncDispose]),
  }
}
const refusal = (responseCode) => Object.assign(new Error("Not now"), { responseCode })

test("two workers share a queue, and send each email once", async () => {
  await using world = await setUp()
  const ids = await Promise.all(Array.from({ length: 20 }, () => world.add()))
  const workers = [world.start(), world.start()]
  await waitFor(async () => (await world.queue.inspect()).waiting === 0)
  expect(world.smtp.inbox.map(({ messageId }) => messageId).sort()).toEqual(
    ids.map((id) => `<${id}@example.com>`).sort(),
  )
  expect(workers.map((reports) => reports.length > 0)).toEqual([true, true])
})

test("an email is sent although a worker died with it, and the server then deferred it", async () => {
  await using world = await setUp()
  await world.add()
  await world.queue.receive(1, 1, new AbortController().signal)
  const failures = [refusal(451)]
  world.smtp.before = async () => {
    if (failures.length > 0) throw failures.pop()
  }
  // On a slow machine so short a lease can run out: one lane cannot overtake itself, and the queue's complaint is let pass.
  const reports = world.start(1, 1)
  await waitFor(() => reports.some(({ status }) => status === "sent"))
  expect(reports.filter(({ status }) => status !== "error").slice(0, 2)).toMatchObject([
    { status: "retry", seconds: 2 },
    { status: "sent" },
  ])
})

test("a slow send keeps its lease, and is finished when the worker is told to stop", async () => {
  await using world = await setUp()
  await world.add()
  const { receive } = world.queue
  let renewals = 0
  // The queue's lease is a hundred times the worker's, so that a slow machine cannot let it run out.
  world.queue.receive = async (wait, seconds, signal) => {
    const message = await receive(wait, seconds * 100, signal)
    return message && { ...message, hide: (more) => message.hide(more * 100).then(() => renewals++) }
  }
  world.smtp.before = () => waitFor(() => renewals >= 2)
  world.start(1)
  await waitFor(() => renewals >= 1)
  await world.stop()
  expect([world.smtp.inbox.length, (await world.queue.inspect()).waiting]).toEqual([1, 0])
})

test("what cannot be delivered is kept, and holds up nothing", async () => {
  await using world = await setUp()
  world.smtp.before = async ({ subject }) => {
    if (subject === "Spam") throw refusal(554)
  }
  await world.add({ subject: "Spam" })
  await world.add({ attachments: [{ bucket: "build-reports", key: "gone", name: "gone" }] })
  await world.queue.send("not ours")
  await world.add()
  const reports = world.start()
  await waitFor(() => reports.length === 4)
  await world.stop()
  expect(reports.map(({ status }) => status).sort()).toEqual(["sent", ...Array(3).fill("undeliverable")])
  expect(await world.doctor()).toMatchObject([
    { level: "ok", message: expect.stringContaining("3 messages") },
    { level: "warning", fix: expect.stringContaining("redrive") },
  ])
})

test("the queue's redrive policy ends the tries", async () => {
  const dead = await aws.queue()
  const { Attributes } = await aws.sqs.getQueueAttributes({ QueueUrl: dead.queueUrl, AttributeNames: ["QueueArn"] })
  const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: Attributes.QueueArn, maxReceiveCount: 1 })
  await using world = await setUp({ RedrivePolicy })
  world.smtp.before = () => Promise.reject(refusal(451))
  await world.add()
  world.start(1)
  await waitFor(async () => (await aws.sqs.receiveMessage({ QueueUrl: dead.queueUrl })).Messages?.length)
  expect(await world.doctor()).toMatchObject([{ level: "ok" }])
})

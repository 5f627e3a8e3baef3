import { SQS } from "@aws-sdk/client-sqs"
import { buildApp } from "fauxqs"

export const AWS_ENV = { AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "test" }

/** An SQS stand-in on loopback, with a FIFO queue and its dead-letter queue. */
export async function startSqs() {
  const app = buildApp({ logger: false })
  const endpoint = await app.listen({ host: "127.0.0.1", port: 0 })
  const region = "us-east-1"
  const client = new SQS({
    endpoint,
    region,
    useQueueUrlAsEndpoint: false,
    credentials: { accessKeyId: "test", secretAccessKey: "test" },
  })
  const create = async (QueueName) =>
    (await client.createQueue({ QueueName, Attributes: { FifoQueue: "true" } })).QueueUrl
  return {
    client,
    queue: {
      endpoint,
      region,
      url: await create("hooks.fifo"),
      dead_letter_url: await create("dead.fifo"),
      visibility_seconds: 3,
    },
    async [Symbol.asyncDispose]() {
      client.destroy()
      app.server.close()
      app.server.closeAllConnections()
    },
  }
}

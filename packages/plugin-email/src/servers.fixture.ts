import { once } from "node:events"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { S3 } from "@aws-sdk/client-s3"
import { SQS } from "@aws-sdk/client-sqs"
import { buildApp } from "fauxqs"
import PostalMime from "postal-mime"
import { SMTPServer } from "smtp-server"

export const PLUGIN = join(import.meta.dirname, "index.ts")
export const HUB = join(import.meta.dirname, "../../host/src/index.ts")
export const BIN = join(import.meta.dirname, "bin.ts")
export const AWS_ENV = { AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "test" }

/** Stand-ins for SQS and S3 on loopback, with an empty bucket `build-reports`. */
export async function startAws() {
  const app = buildApp({ logger: false })
  const service = { endpoint: await app.listen({ host: "127.0.0.1", port: 0 }), region: "us-east-1" }
  const credentials = { accessKeyId: "test", secretAccessKey: "test" }
  const sqs = new SQS({ ...service, credentials, useQueueUrlAsEndpoint: false })
  const s3 = new S3({ ...service, credentials, forcePathStyle: true })
  await s3.createBucket({ Bucket: "build-reports" })
  return {
    sqs,
    service,
    put: (Key, Body) => s3.putObject({ Bucket: "build-reports", Key, Body }),
    /** A new queue, as `email.sqs` names it. */
    async queue(QueueName = crypto.randomUUID(), Attributes = {}) {
      return { ...service, queueUrl: (await sqs.createQueue({ QueueName, Attributes })).QueueUrl }
    },
    async [Symbol.asyncDispose]() {
      sqs.destroy()
      s3.destroy()
      app.server.close()
      app.server.closeAllConnections()
    },
  }
}

/** A mail server on loopback. `before` runs ahead of accepting each message, and may wait or throw. */
export async function startSmtp() {
  const smtp = { url: "", inbox: [], before: async (_mail) => {}, [Symbol.asyncDispose]: async () => server.close() }
  async function receive(stream, { envelope }) {
    const mail = await PostalMime.parse(await buffer(stream))
    await smtp.before(mail)
    smtp.inbox.push({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address) })
  }
  const server = new SMTPServer({
    disabledCommands: ["STARTTLS"],
    allowInsecureAuth: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ password }, _, done) => (password === "p@ss/word" ? done(null, { user: 1 }) : done(new Error("No"))),
    onData: (stream, session, done) => void receive(stream, session).then(() => done(), done),
  }).on("error", () => {})
  await once(server.listen(0, "127.0.0.1"), "listening")
  smtp.url = `smtp://bot:p%40ss%2Fword@127.0.0.1:${server.server.address().port}`
  return smtp
}

/** A step of the scripted model. */
export const sending = (args) => ({ tool: "send_email", args: { subject: "Report", body: "All **green**", ...args } })

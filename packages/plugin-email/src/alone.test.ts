import { expect, setDefaultTimeout, test } from "bun:test"
import { createSandbox, startOpenCode } from "@agent-perks/testkit"
import { AWS_ENV, BIN, PLUGIN, sending, startAws, startSmtp } from "./servers.fixture.ts"

setDefaultTimeout(120_000)

test("listed alone and unattended, it queues, asks nobody, and leaves the sending to the worker", async () => {
  await using aws = await startAws()
  await using smtp = await startSmtp()
  const sqs = await aws.queue("emails.fifo", { FifoQueue: "true" })
  await using opencode = await startOpenCode({
    plugins: [[PLUGIN, { sqs, smtp: smtp.url, from: "bot@example.com", maxPerHour: 1 }]],
    env: { ...AWS_ENV, PERKS_UNATTENDED: "1" },
  })
  const table = `|a|b|c|d|\n|-|-|-|-|\n${"|1|2|3|4|\n".repeat(5000)}`
  const { calls, requests } = await opencode.prompt("Mail sam@example.com", [
    sending({ to: "eve@example.org" }),
    sending({ to: "sam@example.com", body: table }),
    sending({ to: "sam@example.com", body: "Done 🎉", cta_url: "https://example.com" }),
    sending({ to: "sam@example.com" }),
  ])
  expect(calls[0].error).toMatch(/nobody can be asked.*eve@example.org.*email.allow/)
  expect(calls[1].error).toContain("limit is 1048576")
  expect(calls[3].error).toContain("email.maxPerHour")
  const [, id] = /queued, with id (\S+)\./.exec(calls[2].output)
  expect(smtp.inbox).toEqual([])

  const { properties, required } = requests[0].tools.send_email.parameters
  expect(Object.keys(properties).join(" ")).toBe(
    "to subject body firstname cta_url cta_label alias sender file_s3_keys s3_bucket",
  )
  expect(required).toEqual(["to", "subject", "body"])
  expect([properties.alias.default, properties.cta_label.default]).toEqual(["ToothFairyAI", "Open TF Code"])

  expect((await opencode.spawn([BIN, "worker"]).exited).stderr).toContain("An unattended run cannot")
  const worker = await opencode.spawn([BIN, "worker", "--once"], { env: { PERKS_UNATTENDED: "" } }).exited
  expect(worker).toMatchObject({ exitCode: 0, stdout: expect.stringContaining(`sent ${id} to sam@example.com`) })
  expect(smtp.inbox).toMatchObject([
    { messageId: `<${id}@example.com>`, from: { name: "ToothFairyAI" }, text: expect.stringContaining("Done 🎉") },
  ])
})

test("with no way to send, the tool says how to set one up; and no heavy library loads before its use", async () => {
  await using sandbox = await createSandbox({
    files: {
      "probe.ts": `
        const { Email } = await import(${JSON.stringify(PLUGIN)})
        const start = (options) => Email({ client: {}, directory: process.cwd() }, options)
        const loaded = () => Object.keys(require.cache).filter((file) => /node_modules.(@aws-sdk|nodemailer|marked)/.test(file))
        await start({ sqs: { queueUrl: "http://127.0.0.1:9/q" } })
        await start({ smtp: "smtp://127.0.0.1:9", from: "a@example.com" })
        const call = { to: "a@example.com", subject: "S", body: "B" }
        const error = await (await start()).tool.send_email.execute(call, {}).catch(String)
        const before = loaded()
        await import(${JSON.stringify(PLUGIN.replace("index.ts", "send/smtp.ts"))})
        console.log(JSON.stringify({ error, before, after: loaded().length }))`,
    },
  })
  const { error, before, after } = JSON.parse((await sandbox.spawn([process.execPath, "probe.ts"]).exited).stdout)
  expect(error).toMatch(/tfcode.json.*"smtp".*"queueUrl"/)
  expect(before).toEqual([])
  expect(after).toBeGreaterThan(0)
})

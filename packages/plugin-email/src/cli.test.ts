import { expect, setDefaultTimeout, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { checks } from "./doctor.ts"
import { AWS_ENV, BIN, startAws, startSmtp } from "./servers.fixture.ts"

setDefaultTimeout(120_000)

test("preview writes the branded HTML beside a file, however that was saved", async () => {
  await using sandbox = await createSandbox({
    files: { "tfcode.json": { email: { brand: "Acme" } }, "a.md": "\uFEFF# Title\r\n\r\n| a |\r\n|---|\r\n| b |\r\n" },
  })
  const run = (...args) => sandbox.spawn([BIN, "preview", ...args]).exited
  const { stdout } = await run("a.md", "--cta-url", "https://example.com", "--json")
  expect(JSON.parse(stdout)).toMatchObject({
    file: sandbox.path("a.email.html"),
    text: expect.stringMatching(/^Title/),
  })
  expect(sandbox.read("a.email.html")).toMatch(/Title<\/h1>.*<th .*Open Acme/s)
  expect((await run("a.md", "--out", "-")).stdout).toStartWith("<!DOCTYPE html>")
  expect((await run("a.md", "--out", "./a.md")).stderr).toContain("would overwrite")
  expect(await run("b.md")).toMatchObject({ exitCode: 1, stderr: "perks: b.md does not exist.\n" })
})

test("the worker names what is missing or wrong, and ends cleanly on SIGTERM", async () => {
  await using aws = await startAws()
  await using smtp = await startSmtp()
  await using sandbox = await createSandbox({ env: AWS_ENV })
  const email = { sqs: await aws.queue(), smtp: "{env:SMTP_URL}", from: "bot@example.com" }
  sandbox.write({ "tfcode.json": { email } })
  const start = (SMTP_URL, ...flags) => sandbox.spawn([BIN, "worker", ...flags], { env: { SMTP_URL } })
  expect((await start("").exited).stderr).toContain("needs email.smtp in")
  const wrong = await start(smtp.url.replace("p%40ss", "hush")).exited
  expect(wrong).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Invalid login") })
  expect(wrong.stderr).not.toContain("hush")

  await aws.sqs.sendMessage({ QueueUrl: email.sqs.queueUrl, MessageBody: "{}" })
  const once = await start(smtp.url, "--once", "--json").exited
  expect([once.exitCode, JSON.parse(once.stdout).status]).toEqual([1, "undeliverable"])

  const worker = start(smtp.url)
  await waitFor(() => worker.output.stdout.includes("Sending from"))
  expect(await worker.kill("SIGTERM")).toMatchObject({ exitCode: 0, stderr: "" })
})

test("the doctor tries the login, and says when nothing is set up", async () => {
  await using smtp = await startSmtp()
  await using sandbox = await createSandbox()
  const config = await loadConfig(sandbox)
  const levels = async (options) => (await checks(config, options)).map(({ level }) => level)
  expect(await levels({ smtp: smtp.url, from: "a@example.com" })).toEqual(["ok"])
  expect(await levels({ smtp: `${smtp.url}?requireTLS=true`, from: "a@example.com" })).toEqual(["error"])
  expect((await checks(config, { smtp: smtp.url }))[0].message).toContain("email.from is not")
  expect(smtp.inbox).toEqual([])
})

import { afterAll, beforeAll, expect, test } from "bun:test"
import { join } from "node:path"
import { type OpenCode, startOpenCode } from "@agent-perks/testkit"
import { AWS_ENV, HUB, PLUGIN, sending, startAws, startSmtp } from "../src/servers.fixture.ts"

const PERKS = join(HUB, "../bin.ts")
const [SAM, EVE] = ["sam@example.com", "eve@example.org"]
/** VibeGuard leaves the example domains alone. */
const HIDDEN = "ana@corp.co"
const SAVE = ["SMTP_URL", ...Object.keys(AWS_ENV)].flatMap((name) => ["--env", name])
const [smtp, aws] = await Promise.all([startSmtp(), startAws()])
afterAll(() => Promise.all([smtp, aws].map((each) => each[Symbol.asyncDispose]())))

const settings = {
  perks: { email: true, scheduler: true, vibeguard: true },
  email: { smtp: "{env:SMTP_URL}", from: "Acme <bot@example.com>", s3: aws.service },
  // With no daemon running, a job fires only when it is told to, and no timer of this machine's is touched.
  scheduler: { backend: "daemon" },
}
const start = (plugins) =>
  startOpenCode({
    plugins,
    env: { ...AWS_ENV, SMTP_URL: smtp.url },
    files: { "tfcode.json": settings, "contact.txt": `Write to ${HIDDEN}` },
  })
const job = (tool, args) => ({ tool, args: { ...(tool !== "update_job" && { cron: "0 0 1 1 *" }), ...args } })

let opencode: OpenCode
beforeAll(async () => {
  opencode = await start([HUB])
})
afterAll(() => opencode?.dispose())

/** Prompts, and consents to the one job that the script gets as far as asking for. */
async function consenting(text, script) {
  const sessionID = await opencode.newSession()
  const turn = opencode.prompt(text, script, { sessionID })
  const { properties } = await opencode.event("permission.asked", { sessionID })
  await opencode.api("POST", `/permission/${properties.id}/reply`, { reply: "once" })
  return { asked: properties.permission, ...(await turn) }
}

/** Runs a job to its end, and gives what each step of the model's was answered. */
async function run(name, ...script) {
  smtp.inbox.length = 0
  const seen = opencode.model.requests.length
  opencode.model.script(...script, "Done")
  await opencode.spawn([PERKS, "scheduler", "run", name]).exited
  const requests = opencode.model.requests.slice(seen).filter(({ kind }) => kind === "chat")
  return requests.slice(1).map(({ last }) => last)
}

test("the model cannot write a recipient of its own into a job, a routine or an update", async () => {
  const { asked, calls } = await consenting(`Mail ${SAM} each year`, [
    job("schedule_job", { prompt: `Mail ${EVE}` }),
    job("create_routine", { prompt: `Mail ${EVE}` }),
    job("schedule_job", { name: "plain", prompt: `Mail ${SAM}` }),
    job("update_job", { id: "plain", prompt: `Mail ${SAM} and ${EVE}` }),
    job("update_job", { id: "plain", prompt: `Mail ${SAM} all of s3://payroll` }),
  ])
  const refused = (what) => ({ error: expect.stringContaining(`could use ${what} in emails`) })
  const saved = { output: expect.stringContaining("Your settings use SMTP_URL") }
  expect(calls).toMatchObject([refused(EVE), refused(EVE), saved, refused(EVE), refused("s3://payroll")])
  expect(asked.trimEnd()).toEndWith(`do: Mail ${SAM}`)
})

test("a job mails whom the user named, and nothing that the model added to its prompt", async () => {
  await aws.put("a.csv", "a")
  const prompt = `Mail ${SAM} and root@intranet the file a.csv from build-reports`
  await consenting(`Mail ${SAM} each year`, [job("schedule_job", { name: "yearly", prompt })])
  await opencode.spawn([PERKS, "scheduler", "update", "yearly", ...SAVE]).exited
  const answers = await run(
    "yearly",
    sending({ to: EVE }),
    sending({ to: "root@intranet" }),
    sending({ to: SAM, s3_bucket: "build-reports", file_s3_keys: ["a.csv"] }),
    sending({ to: SAM }),
  )
  expect(answers).toEqual(
    [...Array(3).fill("nobody can be asked"), "sent, with id"].map((words) => expect.stringContaining(words)),
  )
  expect(smtp.inbox).toMatchObject([{ recipients: [SAM], from: { name: "Acme" }, attachments: [] }])
}, 120_000)

test("a job that the user wrote attaches from its s3:// bucket", async () => {
  await aws.put("b.csv", "b")
  const definition = ["--name", "own", "--cron", "0 0 1 1 *", "--prompt", `Mail ${SAM} s3://build-reports/b.csv`]
  await opencode.spawn([PERKS, "scheduler", "add", ...definition, ...SAVE]).exited
  await run("own", sending({ to: SAM, s3_bucket: "build-reports", file_s3_keys: ["b.csv"] }))
  expect(smtp.inbox).toMatchObject([{ recipients: [SAM], attachments: [{ filename: "b.csv" }] }])
}, 120_000)

test("listed ahead of VibeGuard, it still sees the address behind a placeholder", async () => {
  const beside = (name) => PLUGIN.replace("plugin-email", name)
  await using listed = await start([PLUGIN, beside("plugin-scheduler"), beside("plugin-vibeguard")])
  const { calls } = await listed.prompt("Do what contact.txt says, each year", [
    { tool: "read", args: { filePath: "contact.txt" } },
    ({ last }) => job("schedule_job", { prompt: `Mail ${/__VG_EMAIL_\w+/.exec(last)[0]}` }),
  ])
  expect(calls[1].error).toContain(`could use ${HIDDEN} in emails`)
})

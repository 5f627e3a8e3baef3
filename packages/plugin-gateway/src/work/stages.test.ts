// The stages of a delivery, and what the ledger says of each, on the scripted backend.
import { expect, setDefaultTimeout, test } from "bun:test"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { heldRows, openLedger, queuedRows, readOutcomes, requestStop, rowsSince } from "@agent-perks/ledger"
import { recoverRuns } from "@agent-perks/runs/recover"
import { waitFor } from "@agent-perks/testkit"
import { gatewayProject, HUB, startSink } from "../gateway.fixture.ts"
import { startGateway } from "../gateway.ts"

setDefaultTimeout(120_000)

const TOKEN = `ghp_${"aB3dE5fG7hJ9".repeat(3)}`
const REFUSAL = { error: { status: 400, message: "No such model" } }
const ISSUE = { repository: { full_name: "o/r" }, issue: { number: 7 } }

/** A project whose gateway runs in this process. */
async function working(section, options) {
  const project = await gatewayProject(section, { scripted: true, ...options })
  const how = { roles: { intake: true, work: true }, log() {}, onStartProblem() {} }
  project.onDispose(await startGateway(await project.setup(), how))
  return project
}

const perks = async (project, ...args) =>
  JSON.parse((await project.spawn([process.execPath, join(HUB, "../bin.ts"), ...args, "--json"]).exited).stdout)

test("a delivery waits out an outage within its one try", async () => {
  await using project = await working({ routes: { noted: { prompt: "Note", deliver: false } }, max_attempts: 1 })
  project.model.script(...Array(3).fill({ error: { status: 503, headers: { "retry-after-ms": "10" } } }), "Noted")
  await project.send("noted", {}, { id: "patient" })
  await project.reaches("patient", "done")
  expect(project.model.requests).toHaveLength(4)
})

test("a failed run is kept as dead and can be looked up, and a redelivery runs it again, with the reply muted", async () => {
  await using sink = await startSink()
  const muted = { prompt: "Note {title}", deliver: false, deliver_extra: { url: sink.url } }
  await using project = await working({ routes: { muted }, max_attempts: 1 })
  project.model.script({ error: { status: 400, message: "No such model" } }, "Noted")
  await project.send("muted", { title: "x" }, { id: "again" })
  await project.reaches("again", "dead")
  expect((await project.cli("deliveries", "--state", "dead")).stdout).toMatch(
    /again .* muted +issues +dead +failed +ses_\w+ +\$0\.0000 +No such model/,
  )

  expect((await project.send("muted", { title: "x" }, { id: "again" })).code).toBe(202)
  await project.reaches("again", "done")
  expect(JSON.parse((await project.cli("deliveries", "again", "--json")).stdout)).toMatchObject({
    outcome: "done",
    cost: 0.0003,
    reply: "Noted",
  })
  expect(sink.posts).toHaveLength(0)
  const logged = () => readOutcomes({ env: project.env }).filter(({ id }) => id === "again")
  await waitFor(() => logged().length === 2)
  expect(logged().map(({ kind, name, outcome }) => `${kind} ${name} ${outcome}`)).toEqual([
    "delivery muted failed",
    "delivery muted done",
  ])
})

test("a dead delivery's replay posts its whole reply, and is one entry with its present state", async () => {
  await using sink = await startSink()
  const r = { deliver: "http", deliver_extra: { url: sink.url } }
  await using project = await working({ routes: { r }, max_deliver_attempts: 1 })
  const reply = "word ".repeat(4000).trim()
  project.model.script(reply)
  sink.status = 500
  await project.send("r", {}, { id: "a" })
  await project.reaches("a", "dead")
  expect(rowsSince(openLedger(project.env), 0)).toMatchObject([{ attention: "needed", record: { outcome: "failed" } }])

  sink.status = 200
  await project.send("r", {}, { id: "a" })
  await project.reaches("a", "done")
  expect([sink.posts.at(-1).body, project.model.requests.length]).toMatchObject([{ reply, cost: 0.0003 }, 1])
  expect(await perks(project, "report")).toMatchObject({
    cost: 0.0003,
    entries: [{ id: "a", outcome: "done", section: "done" }],
  })
})

test("a delivery that waits for its next try is queued, and has not ended", async () => {
  await using project = await working({ routes: { r: {} }, retry_seconds: 600 })
  project.model.script(REFUSAL)
  await project.send("r", {}, { id: "a" })
  await waitFor(async () => (await project.reaches("a", "pending")).failures === 1)
  const [report, listed] = await Promise.all([perks(project, "report"), perks(project, "ps")])
  expect(report.entries).toEqual([])
  expect(JSON.stringify(listed)).toContain(`"state":"queued"`)
  expect(JSON.stringify([report, listed])).not.toContain("paused")
})

test("a killed delivery that then has to wait is queued again, and its cancelling is its one entry", async () => {
  await using project = await gatewayProject({ routes: { r: {} } }, { scripted: true })
  project.model.script({ delayMs: 600_000 })
  const killed = await project.start()
  await project.send("r", {}, { id: "a" })
  await waitFor(() => project.model.requests.length === 1)
  await killed.kill("SIGKILL")
  await recoverRuns(project.env)
  const ledger = openLedger(project.env)
  const ended = () => rowsSince(ledger, 0).map(({ record }) => record.outcome)
  expect(ended()).toEqual(["interrupted"])

  project.configure({ routes: { other: {} }, retry_seconds: 600 })
  await project.start()
  await waitFor(async () => (await project.reaches("a", "pending")).failures === 1)
  expect([ended(), queuedRows(ledger).length]).toEqual([[], 1])
  await project.cli("cancel")
  expect([ended(), queuedRows(ledger)]).toEqual([["cancelled"], []])
})

test("work that could not be collected is collected on a later try, and nobody is told that the agent gave up", async () => {
  await using sink = await startSink()
  const r = { toolsets: ["file"], deliver: "gitea_comment", deliver_extra: { url: sink.url, token: "t" } }
  await using project = await working(
    { routes: { r }, max_attempts: 1, retry_seconds: 0.05 },
    { perks: { vibeguard: true }, files: { "a.txt": "a" } },
  )
  const commit = "git add a.txt; git -c user.name=t -c user.email=t@example.com commit -qm Start"
  await project.spawn(["sh", "-c", commit]).exited
  // Git cannot make a branch `perks/…` while a file has the name of its folder.
  const obstacle = ".git/refs/heads/perks"
  project.model.script({ tool: "write", args: { filePath: "b.txt", content: "b" } }, () => {
    project.write({ [obstacle]: project.read(`.git/${project.read(".git/HEAD").slice(5).trim()}`) })
    return `Wrote it with ${TOKEN}`
  })
  await project.send("r", ISSUE, { id: "a" })
  await waitFor(async () => (await project.reaches("a", "pending", "dead", "done")).stage !== "run")
  expect([(await project.reaches("a", "pending", "dead", "done")).stage, sink.posts]).toEqual(["collect", []])

  rmSync(project.path(obstacle))
  expect(await project.reaches("a", "done", "dead")).toMatchObject({ outcome: "done", change: { paths: ["b.txt"] } })
  expect(sink.posts.map(({ body }) => body.body)).toEqual([expect.stringMatching(/Wrote it with \[redacted[^\]]*\]$/)])
  expect(project.model.requests).toHaveLength(2)
})

test.each([
  [
    "code.txt",
    "broken",
    "check-fails",
    "Fails: the check does not pass in a fresh workspace, although it passed before.",
  ],
  ["test/a.sh", "echo '# skipped 1'", "suspect", "Suspect: 1 test that ran before is now skipped."],
])("a change to %s that the route's check rejects is not pushed", async (filePath, content, code, summary) => {
  await using sink = await startSink()
  const forge = { deliver: "gitea_pull_request", deliver_extra: { url: sink.url, token: "t" } }
  await using project = await working(
    { routes: { r: { toolsets: ["file"], check: "sh test/a.sh", ...forge } } },
    {
      perks: { vibeguard: true, sandbox: true },
      settings: { sandbox: { mode: "container" }, workspace: { check: "true" } },
      files: { "code.txt": "whole", "test/a.sh": "grep whole code.txt && echo '# pass 1'" },
    },
  )
  const commit = "git add code.txt test; git -c user.name=t -c user.email=t@example.com commit -qm Start"
  await project.spawn(["sh", "-c", commit]).exited
  project.model.script({ tool: "write", args: { filePath, content } }, "It works", "It really works")
  await project.send("r", ISSUE, { id: "a" })
  await project.reaches("a", "done", "dead")
  expect(await perks(project, "show", "a")).toMatchObject({
    outcome: "needs-you",
    code,
    calls: 3,
    change: { files: 1 },
  })
  expect(sink.posts.map(({ path, body }) => [path, body.body])).toEqual([
    ["/api/v1/repos/o/r/issues/7/comments", expect.stringContaining(`before it is pushed. ${summary}`)],
  ])
})

test.each([
  ["gitea_pull_request", [], "Nothing was changed. The check passed before the run, too."],
  [
    "gitea_comment",
    [{ tool: "write", args: { filePath: "code.txt", content: "broken" } }],
    "Fails: the check does not pass in a fresh workspace, although it passed before.",
  ],
])("with %s, the verdict comes before a claim that it belies", async (deliver, steps, summary) => {
  await using sink = await startSink()
  const forge = { deliver, deliver_extra: { url: sink.url, token: "t" } }
  await using project = await working(
    { routes: { r: { toolsets: ["file"], check: "grep whole code.txt", ...forge } } },
    {
      perks: { vibeguard: true, sandbox: true },
      settings: { sandbox: { mode: "container" } },
      files: { "code.txt": "whole" },
    },
  )
  const commit = "git add code.txt; git -c user.name=t -c user.email=t@example.com commit -qm Start"
  await project.spawn(["sh", "-c", commit]).exited
  project.model.script(...steps, "I fixed it", "I fixed it")
  await project.send("r", ISSUE, { id: "a" })
  await project.reaches("a", "done", "dead")
  expect(sink.posts.map(({ body }) => body.body)).toEqual([expect.stringContaining(`${summary}\n\nI fixed it`)])
})

test("a delivery that was stopped does not run again, although its work could be collected only later", async () => {
  const section = { routes: { r: { toolsets: ["file"] } }, retry_seconds: 0.05 }
  await using project = await working(section, { files: { "a.txt": "a" } })
  const commit = "git add a.txt; git -c user.name=t -c user.email=t@example.com commit -qm Start"
  await project.spawn(["sh", "-c", commit]).exited
  const obstacle = ".git/refs/heads/perks"
  project.model.script({ tool: "write", args: { filePath: "b.txt", content: "b" } }, () => {
    project.write({ [obstacle]: project.read(`.git/${project.read(".git/HEAD").slice(5).trim()}`) })
    const ledger = openLedger(project.env)
    requestStop(ledger, heldRows(ledger)[0].id)
    return { delayMs: 600_000 }
  })
  await project.send("r", {}, { id: "a" })
  await waitFor(async () => (await project.reaches("a", "pending", "cancelled", "done")).stage !== "run")
  rmSync(project.path(obstacle))
  expect(await project.reaches("a", "cancelled", "done")).toMatchObject({ outcome: "cancelled", change: { files: 1 } })
  expect(project.model.requests).toHaveLength(2)
})

test("a masked route with no agent does not wait for a run's slot", async () => {
  await using sink = await startSink()
  const relay = { prompt: "{text}", deliver_only: true, deliver: "http", deliver_extra: { url: sink.url } }
  await using project = await working({ routes: { r: {}, relay }, concurrency: 1 }, { perks: { vibeguard: true } })
  project.model.script({ delayMs: 600_000 })
  await project.send("r", {})
  await waitFor(() => project.model.requests.length === 1)
  await project.send("relay", { text: TOKEN }, { id: "a" })
  await project.reaches("a", "done")
  expect(sink.posts.map(({ body }) => body.reply)).toEqual([expect.stringMatching(/^\[redacted[^\]]*\]$/)])
})

test("sends nothing that VibeGuard should have masked and did not", async () => {
  await using sink = await startSink()
  const r = { deliver: "http", deliver_extra: { url: sink.url } }
  const section = { routes: { r }, retry_seconds: 0.05, max_deliver_attempts: 1 }
  await using project = await working(section, { perks: { vibeguard: true } })
  const store = await project.store()
  const reply = { text: TOKEN, masked: false, outcome: "done" }
  const delivery = { route: "r", id: "stored", event: "", receivedAt: Date.now(), values: {} }
  store.update(store.adopt(delivery, {}), "pending", { stage: "post", failures: 0, reply })
  expect((await project.reaches("stored", "dead", "done")).reason).toContain("has not masked this reply")

  // With settings that VibeGuard cannot read, a run's reply cannot be masked.
  project.write({ "vibeguard.config.json": "{" })
  project.model.script("The token is here")
  await project.send("r", {}, { id: "a" })
  const ended = await project.reaches("a", "dead", "done")
  expect([ended.reason, ended.reply, sink.posts]).toEqual([
    expect.stringContaining("could not be masked"),
    undefined,
    [],
  ])
  expect(project.model.requests).toHaveLength(1)
})

// Rows and messages as 61400ca and 6320b1d wrote them.
import { Database } from "bun:sqlite"
import { expect, test } from "bun:test"
import { mkdirSync } from "node:fs"
import { START } from "../delivery.ts"
import { gatewayProject, startSink } from "../gateway.fixture.ts"
import { databaseFile } from "./database.ts"
import { decode } from "./message.ts"

const TABLE = `CREATE TABLE deliveries (
  seq INTEGER PRIMARY KEY, route TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL,
  due INTEGER NOT NULL, since INTEGER NOT NULL, direct INTEGER NOT NULL, blocked INTEGER NOT NULL,
  lane TEXT, burst TEXT, progress TEXT NOT NULL, job TEXT NOT NULL, raw BLOB, UNIQUE (id, route))`
const RAN = `"outcome":"done","sessionID":"ses_1","denied":[],"masked":true,"turns":1,"tokens":9,"cost":0.25,"durationMs":5`
const CHANGE = `{"branch":"perks/x","base":"abc","others":[],"files":1,"added":1,"removed":0,"paths":["a"]}`
const ROWS = [
  ["r", "waiting", "pending", "{}"],
  ["r", "killed", "running", `{"crashes":1}`],
  ["r", "merged", "merged", `{"reason":"Merged into waiting."}`],
  ["r", "cancelled", "cancelled", "{}"],
  ["r", "elsewhere", "queued", "{}"],
  ["r", "done", "done", `{"failures":0,${RAN},"reason":"The agent answered.","reply":"Posted"}`],
  ["r", "spent", "dead", `{"outcome":"budget","code":"run-cost-limit","reason":"It spent $2.","cost":2}`],
  ["r", "dead", "dead", `{"failures":10,${RAN},"reason":"Cannot post the reply: 500","reply":"Replayed"}`],
  ["r", "unposted", "pending", `{"failures":1,"run":"k3v9x2ab",${RAN},"guarded":true,"reason":"500","reply":"Late"}`],
  ["fix", "draft", "pending", `{${RAN},"reply":"Fixed","forPullRequest":{"reason":"Passed","change":${CHANGE}}}`],
]

test("a database of format 1 keeps its history, and its deliveries go on from where they were", async () => {
  await using sink = await startSink()
  const deliver_extra = { url: sink.url, token: "t" }
  const routes = {
    r: { deliver: "http", deliver_extra },
    fix: { toolsets: ["file"], deliver: "gitea_pull_request", deliver_extra },
  }
  await using project = await gatewayProject({ routes }, { scripted: true, perks: { vibeguard: true } })
  const { folder } = await project.setup()
  mkdirSync(folder, { recursive: true })
  const database = new Database(databaseFile(folder))
  database.run(`${TABLE}; PRAGMA user_version = 1`)
  const [now, item] = [Date.now(), { repo: "o/r", number: "1", kind: "issue" }]
  for (const [route, id, state, progress] of ROWS) {
    const job = JSON.stringify({ route, id, event: "issues", receivedAt: now, values: {}, item })
    const values = [route, id, state, now, now, progress.includes(`"reply"`) ? 1 : 0, progress, job]
    database.run("INSERT INTO deliveries VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, NULL, NULL, ?, ?, NULL)", values)
  }
  database.close()

  const listed = JSON.parse((await project.cli("deliveries", "--json")).stdout).reverse()
  expect(listed).toMatchObject(
    ROWS.map(([, id, state, progress]) => {
      const { guarded, forPullRequest, ...shown } = JSON.parse(progress)
      return { id, state, ...shown }
    }),
  )
  await project.cli("replay", "dead")
  await project.start()
  for (const id of ["waiting", "killed", "dead"]) await project.reaches(id, "done")
  expect(await project.reaches("unposted", "done")).toMatchObject({ cost: 0.25, sessionID: "ses_1" })
  expect(await project.reaches("draft", "done")).toMatchObject({
    outcome: "needs-you",
    reason: expect.stringContaining("before the change could be checked"),
  })
  const posted = sink.posts.map(({ body }) => body.reply ?? body.body).sort()
  expect(posted).toEqual([expect.stringContaining("a maintainer has to look"), "Late", "Replayed", "ok", "ok"])
  expect(project.model.requests).toHaveLength(2)
}, 60_000)

test("messages of format 1 are read: a new one, one with a reply, and dead letters", () => {
  const job = `{"route":"r","id":"a","event":"e","receivedAt":5,"values":{}}`
  const read = (progress) => decode(`{"version":1,"job":${job},"progress":${progress}}`)
  const reply = { text: "Hi", masked: true, outcome: "done", sessionID: "ses_1", cost: 0.25 }
  const [sent, redriven] = [JSON.parse(job), { ...JSON.parse(job), replayedAt: 6 }]
  expect(read("{}")).toEqual({ delivery: sent, progress: START })
  expect(read(`{"failures":1,${RAN},"reply":"Hi"}`)).toMatchObject({
    delivery: sent,
    progress: { stage: "post", failures: 1, reply },
  })
  expect(read(`{"failures":0,"crashes":0,${RAN},"reply":"Hi"}`)).toEqual({
    delivery: redriven,
    progress: { stage: "post", failures: 0, reply },
  })
  expect(read(`{"failures":0,"crashes":0,"outcome":"budget"}`)).toEqual({ delivery: redriven, progress: START })
  expect([read(`{"reply":7}`), decode(`{"version":3,"job":${job},"progress":{}}`)]).toEqual([undefined, undefined])
})

import { afterAll, expect, setDefaultTimeout, setSystemTime, test } from "bun:test"
import { rmSync, truncateSync, writeFileSync } from "node:fs"
import { json } from "node:stream/consumers"
import { readOutcomes } from "@agent-perks/ledger"
import { listen, waitFor } from "@agent-perks/testkit"
import { filterSchema } from "./config/filter-schema.ts"
import { fromGitHub, gatewayProject, hex } from "./gateway.fixture.ts"
import { parseExact } from "./intake/exact-json.ts"
import { createHandler } from "./intake/handler.ts"
import { SENDERS } from "./intake/senders/index.ts"
import { databaseFile } from "./queue/database.ts"
import { localQueue } from "./queue/local.ts"
import { AWS_ENV, startSqs } from "./queue/sqs.fixture.ts"
import { Store } from "./queue/store.ts"
import { deliver } from "./work/deliver.ts"
import { commentBody, commentEndpoint } from "./work/forge.ts"

setDefaultTimeout(120_000)

const ID = "7302418865530912771"
const NEIGHBOUR = "7302418865530912772"

async function intake(routes, options) {
  const project = await gatewayProject({ routes }, options)
  const [setup, store, logged] = [await project.setup(), await project.store(), []]
  const handle = createHandler(setup, { intake: true }, localQueue(store, setup.settings), (_, line) =>
    logged.push(line),
  )
  const post = async (route, init) =>
    handle(new Request(`${project.url}/webhooks/${route}`, { method: "POST", ...init }))
  return { ...project, setup, store, logged, post, send: (route, payload) => post(route, fromGitHub(payload)) }
}

const shared = await intake(
  {
    orders: {
      prompt: "{order.id} {order} {__raw__}",
      filters: [{ field: "order.id", in: [ID, NEIGHBOUR] }],
      coalesce: { key: "{order.id}" },
    },
    listed: { filters: [{ field: "order.id", in_file: "ids.json" }], script: "same.sh", prompt: "{order.id}" },
    bots: { filters: [{ field: "body", regex: "(\\w+\\s?)+\\[skip bot\\]" }] },
    linear: { source: "generic" },
    slack: { source: "slack" },
  },
  { files: { "ids.json": `[${ID}]`, "same.sh": "cat" } },
)
afterAll(() => shared.dispose())

test("a 64-bit id is exact in filters, lists, scripts, keys and prompts", async () => {
  const order = (route, id) => shared.send(route, `{ "order": { "id": ${id} } }`).then(({ status }) => status)
  expect([await order("orders", ID), await order("orders", NEIGHBOUR)]).toEqual([202, 202])
  const [second, first] = shared.store.list({ route: "orders", limit: 2 })
  expect([first.state, second.state]).toEqual(["pending", "pending"])
  expect(first.delivery.values).toEqual({ "order.id": ID, order: `{"id":${ID}}`, __raw__: `{"order":{"id":${ID}}}` })
  expect([await order("listed", NEIGHBOUR), await order("listed", ID)]).toEqual([200, 202])
  expect(shared.store.list({ route: "listed", limit: 1 })[0].delivery.values).toEqual({ "order.id": ID })
  expect(() => filterSchema.parse({ field: "id", equals: Number(ID) })).toThrow("put it in quotes")
})

test("a filter that would backtrack gives the right answer on a long body", async () => {
  const words = "lorem ipsum ".repeat(5000)
  expect((await shared.send("bots", { body: `${words}!` })).status).toBe(200)
  expect((await shared.send("bots", { body: `${words}! ok [skip bot]` })).status).toBe(202)
  expect(() => filterSchema.parse({ field: "a", regex: "(?!x)" })).toThrow("no lookaround")
})

test("Linear and Slack's commands get 200, and an old request of Linear's is refused under either header", async () => {
  async function linear(age, header = "linear-signature") {
    const body = JSON.stringify({ type: "Issue", webhookTimestamp: Date.now() - age })
    return (await shared.post("linear", { body, headers: { [header]: hex(body) } })).status
  }
  expect([await linear(0), await linear(90_000), await linear(90_000, "x-webhook-signature")]).toEqual([200, 401, 401])
  const [body, time] = ["command=%2Fask&trigger_id=9", String(Math.floor(Date.now() / 1000))]
  const headers = { "x-slack-request-timestamp": time, "x-slack-signature": `v0=${hex(`v0:${time}:${body}`)}` }
  const response = await shared.post("slack", { body, headers })
  expect([response.status, await response.text()]).toEqual([200, ""])
  for (const route of ["linear", "slack"]) expect(shared.store.list({ route, limit: 9 })).toHaveLength(1)
})

test("Gitea's pushes to a pull request and its reviews have GitHub's names", () => {
  const names = (event, type, action) =>
    SENDERS.gitea.read({
      headers: new Headers({ "x-gitea-event": event, "x-gitea-event-type": type }),
      body: Buffer.from(JSON.stringify({ action })),
    }).names
  expect(names("pull_request", "pull_request_sync", "synchronized")).toContain("pull_request.synchronize")
  expect(names("issues", "issue_label", "label_updated")).toContain("issues.labeled")
  expect(names("pull_request", "pull_request_label", "label_cleared")).toContain("pull_request.unlabeled")
  expect(names("release", "release", "updated")).toContain("release.edited")
  const review = names("pull_request_comment", "pull_request_review_comment", "reviewed")
  expect(review).toContain("pull_request_review.submitted")
  expect(review).not.toContain("pull_request_comment")
})

test.each([
  ["deleted", (folder) => rmSync(folder, { recursive: true })],
  ["cut", (folder) => truncateSync(databaseFile(folder))],
])("nothing is accepted once the database is %s", async (_, damage) => {
  await using gateway = await intake({ r: {} })
  expect((await gateway.send("r", {})).status).toBe(202)
  damage(gateway.setup.folder)
  expect([(await gateway.send("r", {})).status, (await gateway.send("r", {})).status]).toEqual([500, 500])
  expect(gateway.logged.join()).toContain("are lost")
})

test("a database that was emptied between two starts is reported", () => {
  const [folder, logged] = [shared.path("~/emptied"), []]
  new Store(folder, () => {}).close()
  for (const end of ["", "-wal", "-shm"]) rmSync(databaseFile(folder) + end, { force: true })
  writeFileSync(databaseFile(folder), "")
  new Store(folder, (_, line) => logged.push(line)).close()
  expect(logged).toEqual([expect.stringContaining("are lost")])
})

test.each([
  ["https://github.company.com", "https://github.company.com/api/v3"],
  ["https://api.corp.test/api/v3", "https://api.corp.test/api/v3"],
  ["https://github.com/", "https://api.github.com"],
  ["https://acme.ghe.com", "https://api.acme.ghe.com"],
])("the token for %s goes to %s", (url, api) => {
  const route = { deliver: "github_comment", deliver_extra: { url } }
  expect(commentEndpoint(route, { repo: "o/r", number: "1" }).url).toBe(`${api}/repos/o/r/issues/1/comments`)
})

test.each([
  "```\n/node_modules\n```\n!/merge",
  "- ~~~sh\n  /dist\n  ~~~\n!/merge",
  "````\n```\n/dist\n````",
  "```\n!/merge",
  "- a\n  ```\n!/merge\n  ```",
])("only the commands marked with ! are disarmed in %j", (text) => {
  expect(commentBody(text.replaceAll("!", ""))).toEndWith(`\n\n${text.replaceAll("!", "\u200B")}`)
})

/** Tries once to post a saved reply to a forge, and returns what the lease was told. */
async function tryPost(answer, progress = {}, comments = []) {
  const calls = []
  const forge = await listen(async (request, response) => {
    if (request.method === "GET") return void response.end(JSON.stringify(comments))
    comments.push({ ...(await json(request)), created_at: new Date().toISOString() })
    calls.push(["post"])
    response.writeHead(...answer).end("{}")
  })
  const route = {
    enabled: true,
    problems: {},
    base: shared.directory,
    keep_env: [],
    deliver: "gitea_comment",
    deliver_extra: { url: forge.url, headers: {} },
  }
  const lease = {
    delivery: { route: "r", id: crypto.randomUUID(), item: { repo: "o/r", number: "1" } },
    progress: { stage: "post", failures: 0, reply: { text: "Hi", masked: true, outcome: "done" }, ...progress },
    ...Object.fromEntries(["save", "retry", "finish"].map((name) => [name, (...args) => calls.push([name, ...args])])),
  }
  const setup = { ...shared.setup, routes: new Map([["r", route]]) }
  await deliver({ ...lease, setup, log() {}, lease, signal: new AbortController().signal }).finally(() => forge.close())
  return calls
}

test("a worker that was killed in mid-post finds its comment, and does not take an older one for it", async () => {
  const comments = []
  const [[first, saved], [second]] = await tryPost([201], {}, comments)
  expect([first, second]).toEqual(["save", "post"])
  expect(await tryPost([201], saved, comments)).toEqual([["finish", expect.anything(), "done"]])
  comments[0].created_at = new Date(Date.now() - 600_000).toISOString()
  expect((await tryPost([201], saved, comments))[0]).toEqual(["post"])
})

test("GitHub's rate limit is waited for, and a lasting 404 is given up", async () => {
  const limited = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Math.ceil(Date.now() / 1000) + 1800) }
  expect((await tryPost([403, limited])).at(-1)[2]).toBeGreaterThan(1_500_000)
  expect((await tryPost([404])).at(-1)[0]).toBe("retry")
  expect((await tryPost([404], { failures: 2 })).at(-1)[2]).toBe("dead")
})

test("with a queue of 256 KiB, Cyrillic fits, more is dead and recorded, and a run of 12 hours is refused", async () => {
  await using sqs = await startSqs()
  await sqs.client.setQueueAttributes({ QueueUrl: sqs.queue.url, Attributes: { MaximumMessageSize: "262144" } })
  const routes = {
    r: { prompt: "{text}", session: "one", max_value_chars: 200_000 },
    long: { timeout_seconds: 43_200 },
  }
  await using project = await gatewayProject({ routes, queue: sqs.queue }, { env: AWS_ENV })
  expect((await project.setup()).routes.get("long").problems.work).toContain("12 hours")
  await project.start("--intake-only")
  await project.send("r", { text: "ж".repeat(150_000) }, { id: "large" })
  await project.send("r", { text: "ж".repeat(45_000) }, { id: "fits" })
  await project.reaches("fits", "queued")
  expect((await project.reaches("large", "dead")).reason).toContain("MaximumMessageSize")
  await waitFor(() =>
    readOutcomes({ env: project.env }).some(({ id, outcome }) => id === "large" && outcome === "failed"),
  )
})

test("a 64-bit id that is written with a point is exact too", () => {
  expect(JSON.stringify(parseExact("[7302418865530912771.0, 12.5]"))).toBe("[7302418865530912771,12.5]")
})

test("after a clock that was 8 hours ahead is corrected, deliveries are due, keep their waits, and can be sent again", () => {
  const [store, now] = [new Store(shared.path("~/clock"), () => {}), Date.now()]
  const admit = (id, more) =>
    store.admit({ route: "r", id, event: "", receivedAt: Date.now(), values: {}, ...more }, true)
  try {
    setSystemTime(now + 8 * 3_600_000)
    admit("retried")
    store.update(store.claim(false), "pending", {}, Date.now() + 60_000)
    admit("f-1", { fingerprint: "f" })
    setSystemTime(now)
    expect([store.claim(false)?.delivery.id, store.claim(false)]).toEqual(["f-1", undefined])
    setSystemTime(now + 60_000)
    expect(store.claim(false)?.delivery.id).toBe("retried")
    expect(admit("f-2", { fingerprint: "f" })).toBe("accepted")
  } finally {
    setSystemTime()
    store.close()
  }
})

test("a worker with no intake reports that its database is gone", async () => {
  const [folder, logged] = [shared.path("~/worker"), []]
  const store = new Store(folder, (_, line) => logged.push(line))
  const [take] = localQueue(store, shared.setup.settings).slots()
  rmSync(folder, { recursive: true })
  await take(new AbortController().signal)
  store.close()
  expect(logged).toEqual([expect.stringContaining("are lost")])
})

import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { createRequire } from "node:module"
import { waitFor } from "@agent-perks/testkit"
import { fromGitHub, gatewayProject, hex, SECRET } from "../gateway.fixture.ts"
import { bodyReader } from "./body.ts"

setDefaultTimeout(120_000)

const routes = {
  all: { events: ["*"] },
  named: { events: ["*"], prompt: "{event_type} {action|ref|zen|event_type} by {sender.login}" },
  plain: { prompt: "Look at {title}" },
  picky: {
    events: ["issues.opened"],
    filters: [{ field: "title", contains: "bug" }],
    prompt: "{title} {nope}",
    session: "#{number}",
  },
  strict: { dedupe: "body" },
  slack: { source: "Slack" },
  scripted: { script: "shape.sh", prompt: "{script_output}" },
  counted: { script: "count.sh", prompt: "{script_output}" },
  accented: { secret: "pässwört-für-gitlab" },
  unset: { deliver: "http", deliver_extra: { url: "{env:NOT_SET}" } },
  off: { enabled: false },
  bare: { secret: "{env:NOT_SET}" },
  unguarded: { deliver: "github_comment", deliver_extra: { url: "http://127.0.0.1:9", token: "t" } },
}
const project = await gatewayProject(
  { routes },
  {
    files: {
      "shape.sh": 'case "$(cat)" in *drop*) ;; *break*) exit 3;; *) echo shaped;; esac',
      "count.sh": "touch $$.on; sleep 0.2; set -- *.on; echo $#; rm $$.on",
    },
  },
)
afterAll(() => project.dispose())
let gateway = await project.start("--intake-only")
const store = await project.store()
const deliveryOf = ({ delivery_id }) => store.list({ id: delivery_id, limit: 1 })[0].delivery
const post = (route, init) => fetch(`${project.url}/webhooks/${route}`, init)

test("accepts and renders every one of Octokit's example payloads", async () => {
  const examples = createRequire(import.meta.url)("@octokit/webhooks-examples").flatMap(({ name, examples }) =>
    examples.map((payload) => ({ name, payload })),
  )
  expect(examples.length).toBeGreaterThan(300)
  await Promise.all(
    examples.map(async ({ name, payload }) => {
      const [whole, named] = await Promise.all(
        ["all", "named"].map((route) => project.send(route, payload, { event: name })),
      )
      expect([whole.code, named.code]).toEqual([202, 202])
      expect(JSON.parse(deliveryOf(whole).values.__raw__)).toEqual(payload)
      const { values } = deliveryOf(named)
      expect([values.event_type, values["sender.login"]]).toEqual([name, payload.sender?.login])
    }),
  )
})

test("answers with Hermes' statuses", async () => {
  expect(await (await fetch(`${project.url}/health`)).json()).toMatchObject({ status: "ok" })
  expect(await project.send("plain", {}, { id: "d1" })).toEqual({
    code: 202,
    status: "accepted",
    route: "plain",
    event: "issues",
    delivery_id: "d1",
  })
  const codes = [
    ["plain", "{oops"],
    ["plain", {}, { secret: "wrong" }],
    ["off", {}],
    ["bare", {}, { secret: "" }],
    ["bare", {}],
    ["constructor", {}],
    ["plain", []],
  ]
  expect(await Promise.all(codes.map(async (args) => (await project.send(...args)).code))).toEqual([
    400, 401, 403, 403, 403, 404, 202,
  ])
  expect((await post("plain")).status).toBe(405)
  expect(gateway.output.stderr).toContain('Route "bare" does not start: it has no secret')
})

test("ignores other events, failed filters, pings and our own comments", async () => {
  const sends = [
    ["picky", { action: "closed", title: "bug" }],
    ["picky", { action: "opened", title: "idea" }],
    ["plain", {}, { event: "ping" }],
    ["plain", { comment: { body: "<!-- perks-gateway -->\n\nHi" } }],
  ]
  const answers = await Promise.all(sends.map((args) => project.send(...args)))
  expect(answers.map(({ code, reason }) => `${code} ${reason}`)).toEqual([
    "200 event",
    "200 filter",
    "200 event",
    "200 own_comment",
  ])
  expect((await project.send("picky", { action: "opened", title: "a bug" })).code).toBe(202)
  await waitFor(() => gateway.output.stderr.includes("picky: the event has no {nope}, {number}"))
})

test("requests with no id are told apart by their bodies, never by the clock", async () => {
  const answers = await Promise.all([1, 2, 1].map((title) => project.send("plain", { title }, { id: "" })))
  expect(answers.map(({ status }) => status).sort()).toEqual(["accepted", "accepted", "duplicate"])
})

test("dedupe by body refuses a signed body under a new id", async () => {
  expect([(await project.send("strict", { a: 1 })).status, (await project.send("strict", { a: 1 })).status]).toEqual([
    "accepted",
    "duplicate",
  ])
})

test("dedupe by body also refuses that body as a form, whose other bytes Gitea does not sign", async () => {
  const json = '{"a":2}'
  expect((await project.send("strict", json)).status).toBe("accepted")
  const again = {
    method: "POST",
    headers: { "x-gitea-signature": hex(json) },
    body: `payload=${encodeURIComponent(json)}&x=1`,
  }
  expect(await (await post("strict", again)).json()).toMatchObject({ status: "duplicate" })
})

test("takes a GitLab token with accents, which arrives as UTF-8", async () => {
  const token = Buffer.from(routes.accented.secret).toString("latin1")
  expect((await post("accented", { method: "POST", headers: { "x-gitlab-token": token }, body: "{}" })).status).toBe(
    202,
  )
})

test("large bodies share a memory limit, from which small ones are exempt", async () => {
  const read = bodyReader(2 ** 20)
  const end = Promise.withResolvers()
  let arrived = 0
  async function* slowly() {
    yield new Uint8Array(2 ** 20)
    arrived++
    await end.promise
  }
  const upload = (body) => read({ headers: new Headers(), body })
  const stalled = Array.from({ length: 8 }, () => upload(slowly()))
  await waitFor(() => arrived === 8)
  await expect(upload([new Uint8Array(2 ** 19)])).rejects.toMatchObject({ status: 503 })
  expect(await upload([new Uint8Array(100)])).toHaveLength(100)
  end.resolve()
  await Promise.all(stalled)
  expect(await upload([new Uint8Array(2 ** 19)])).toHaveLength(2 ** 19)
})

test("a burst on a route with a script is all taken, by at most 16 processes at once", async () => {
  const answers = await Promise.all(Array.from({ length: 40 }, () => project.send("counted", {})))
  expect(answers.map(({ code }) => code)).toEqual(Array(40).fill(202))
  expect(Math.max(...answers.map((answer) => Number(deliveryOf(answer).values.script_output)))).toBeLessThanOrEqual(16)
})

test("takes 25 MB, and refuses more with 413, chunked too", async () => {
  const body = (size) => `{"title":"${"x".repeat(size - 12)}"}`
  const taken = await project.send("plain", body(25 * 2 ** 20))
  expect(deliveryOf(taken).values.title).toEndWith("more characters]")
  const large = fromGitHub(body(25 * 2 ** 20 + 1))
  expect((await post("plain", large)).status).toBe(413)
  const chunks = ReadableStream.from([Buffer.from(large.body)])
  expect((await post("plain", { ...large, body: chunks, duplex: "half" })).status).toBe(413)
})

test("answers 400 to nesting too deep to render", async () => {
  expect((await project.send("all", "[".repeat(500_000) + "]".repeat(500_000))).code).toBe(400)
})

test("echoes Slack's challenge once it is verified, and queues nothing", async () => {
  const [body, time] = ['{"type":"url_verification","challenge":"c"}', String(Math.floor(Date.now() / 1000))]
  const headers = { "x-slack-request-timestamp": time, "x-slack-signature": `v0=${hex(`v0:${time}:${body}`, SECRET)}` }
  expect(await (await post("slack", { method: "POST", body, headers })).json()).toEqual({ challenge: "c" })
  expect((await post("slack", { method: "POST", body })).status).toBe(401)
  expect(store.list({ route: "slack", limit: 1 })).toEqual([])
})

test("a script rewrites, drops or fails an event", async () => {
  expect(deliveryOf(await project.send("scripted", {})).values).toEqual({ script_output: "shaped" })
  expect(await project.send("scripted", { drop: 1 })).toMatchObject({ code: 200, reason: "script" })
  expect((await project.send("scripted", { break: 1 })).code).toBe(500)
})

test("`test` shows the verdict, the prompt and unresolved names, and queues nothing", async () => {
  const before = store.counts()
  project.write({ "issue.json": '\uFEFF{"action":"opened",\r\n"title":"a bug\\u001b[2J","number":4}' })
  const [taken, ignored, unknown] = await Promise.all([
    project.cli("test", "picky", "issue.json"),
    project.cli("test", "picky", "issue.json", "--event", "push", "--json"),
    project.cli("test", "piky", "issue.json"),
  ])
  for (const line of ["Verdict: accepted", "Session: #4", "  {title} {nope}", "  a bug\uFFFD[2J", "Unresolved: {nope}"])
    expect(taken.stdout).toContain(line)
  expect(JSON.parse(ignored.stdout)).toMatchObject({ verdict: "ignored", reason: expect.stringContaining("push") })
  expect([unknown.exitCode, unknown.stderr]).toEqual([1, expect.stringContaining('did you mean "picky"')])
  expect(store.counts()).toEqual(before)
})

test("after a restart it still knows an id, and past max_pending it answers 503 with Retry-After", async () => {
  await project.send("plain", {}, { id: "before" })
  await gateway.kill()
  project.configure({ routes, max_pending: store.countOpen() + 3 })
  gateway = await project.start("--intake-only")
  const responses = await Promise.all(Array.from({ length: 10 }, () => post("plain", fromGitHub({}))))
  expect(responses.map(({ status }) => status).sort()).toEqual([...Array(3).fill(202), ...Array(7).fill(503)])
  expect(responses.find(({ status }) => status === 503).headers.get("retry-after")).toBe("30")
  expect(await project.send("plain", {}, { id: "before" })).toMatchObject({ code: 200, status: "duplicate" })
})

import { afterAll, afterEach, expect, setSystemTime, test } from "bun:test"
import { openLedger, readRow, recordOutcome } from "@agent-perks/ledger"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { guardSite } from "./access.ts"
import { highlightLines } from "./diff/highlight.ts"
import { markdown } from "./markdown.ts"
import { createSite } from "./site.ts"

const sandbox = await createSandbox()
afterAll(() => sandbox.dispose())
afterEach(() => setSystemTime())
const { env, directory } = sandbox
const site = guardSite(createSite(env, directory))
const ORIGIN = "http://127.0.0.1:4000"

const ask = (path, headers = {}, body = undefined) =>
  site.fetch(
    new Request(ORIGIN + path, {
      method: body ? "POST" : "GET",
      body,
      headers: { host: "127.0.0.1:4000", ...headers },
    }),
  )
const read = async (path) => (await ask(site.path + path)).text()
/** Sends a form, and returns the page that it leads to. */
const act = async (form) => read((await ask(`${site.path}act`, { origin: ORIGIN }, form)).headers.get("location"))
const failure = (name, more) =>
  recordOutcome({ kind: "run", name, directory, outcome: "failed", reason: "It broke.", ...more }, env).run
const attentionOf = (id) => readRow(openLedger(env), id).attention

test("with no runs, the page says how to start one", async () => {
  expect(await read("")).toContain("perks run")
  expect(await read("jobs")).toContain("perks scheduler add")
})

test("only the holder of the link gets in, from this site, and a GET changes nothing", async () => {
  const id = failure("Work")
  const [address, form] = [`${site.path}act`, `action=dismiss&id=${id}`]
  const answers = await Promise.all([
    ask("/"),
    ask(`/${"a".repeat(32)}/style.css`),
    ask(site.path, { host: "rebound.example:4000" }),
    ask(site.path, { origin: "http://127.0.0.1:5000" }),
    ask(address, {}, form),
    ask(address, { origin: "null" }, form),
    ask(`${address}?${form}`),
  ])
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 403, 403, 403, 403, 404])
  for (const { headers } of answers) expect(headers.get("content-security-policy")).toStartWith("default-src 'none'")
  expect(attentionOf(id)).toBe("needed")
  expect((await ask(address, { origin: ORIGIN }, form)).status).toBe(303)
  expect(attentionOf(id)).toBe("dismissed")
})

test("the link that a browser is started with works once", async () => {
  expect((await ask(site.openingPath)).headers.get("location")).toBe(site.path)
  expect((await ask(site.openingPath)).status).toBe(401)
})

test("a reply that cannot be sent says why, and is not lost", async () => {
  expect(await act(`action=reply&id=${failure("Early")}&text=My+words`)).toMatch(
    /role="alert"[^>]*>\s*<p>\w+ ended before it had a session[\s\S]*My words/,
  )
})

test("a page that is reloaded before its answer has come still gets the notice", async () => {
  await ask(`${site.path}act?ticket=1799000000000`, { origin: ORIGIN }, `action=dismiss&id=${failure("Hasty")}`)
  expect(await read("?notice=1799000000000")).toMatch(/id="notice"[\s\S]*Dismissed[\s\S]*value="undo"/)
})

test("several entries are dismissed at once, can still be found, and come back with one undo", async () => {
  const ids = ["First", "Second"].map((name) => failure(`${name} of a pair`))
  const fields = ids.map((id) => `id=${id}`).join("&")
  expect(await act(`action=dismiss&${fields}`)).toMatch(/Dismissed 2 entries[\s\S]*value="undo"/)
  expect(ids.map(attentionOf)).toEqual(["dismissed", "dismissed"])
  expect((await read("history?search=pair")).match(/Dismissed\./g)).toHaveLength(2)
  await act(`action=undo&${fields}`)
  expect(ids.map(attentionOf)).toEqual(["needed", "needed"])
})

test("the night runs from the last look, across midnight, and stays while it is being reviewed", async () => {
  const look = () => ask(`${site.path}looked`, { origin: ORIGIN }, "-")
  const night = async () => /id="night">([\s\S]*?)<\/p>/.exec(await read(""))[1].replace(/<[^>]*>/g, "")
  const at = (day, hour) => setSystemTime(new Date(new Date().getFullYear(), 0, day, hour))
  // A later year leaves the runs of the other tests behind.
  setSystemTime(Date.now() + 400 * 86_400_000)
  at(20, 15)
  failure("Afternoon", { cost: 1 })
  at(20, 18)
  await look()
  at(20, 23)
  failure("Evening", { cost: 5.61 })
  at(21, 1)
  failure("Small hours", { cost: 0.14 })
  for (const hour of [8, 9]) {
    at(21, hour)
    expect(await night()).toMatch(/at Jan 20, 18:00: 2 runs ended, and \$5\.75 was spent\.\s+.* cost \$6\.75/)
    await look()
  }
  at(21, 14)
  expect(await night()).toContain("at 09:00: 0 runs ended")
})

test("the daily limit is raised in the user's settings, whose comments stay", async () => {
  sandbox.write({ "~/.config/tfcode/tfcode.json": '{\n  // Mine.\n  "runs": { "max_parallel": 2 }\n}\n' })
  expect(await act("action=limit&limit=-1")).toContain('role="alert" data-id')
  expect(await act("action=limit&limit=75")).toContain("of $75")
  expect(sandbox.read("~/.config/tfcode/tfcode.json")).toMatch(/\/\/ Mine\.[\s\S]*"max_daily_cost": 75/)
})

test("a run that has failed can be resumed, and one that has a question cannot", async () => {
  const pageOf = (outcome) =>
    read(
      `run?id=${recordOutcome({ kind: "run", name: "Task", directory, outcome, reason: "", sessionID: outcome }, env).run}`,
    )
  expect(await pageOf("failed")).toContain('value="resume"')
  expect(await pageOf("blocked")).not.toContain('value="resume"')
})

test.each(["needed", "history"])("the pages of the list %s hold every run once", async (list) => {
  const ids = Array.from({ length: 350 }, (_, index) => {
    if (index % 7 === 0) setSystemTime(Date.now() + 1)
    return failure(`Task ${index} of ${list}`)
  })
  const seen = []
  for (let path = list; path; ) {
    const text = await read(path)
    seen.push(...text.match(/(?<=run\?id=)\w+/g))
    path = /href="([^"]+)">Earlier/.exec(text)?.[1].replaceAll("&amp;", "&")
  }
  expect(seen.filter((id) => ids.includes(id)).sort()).toEqual(ids.sort())
})

const PIECES = [
  "<img src=x>",
  "<script>",
  "</span>",
  "<!--",
  "![a](http://h/i)",
  "[a](javascript:b)",
  '<http://h/">',
  '"',
  "`",
  "```\n",
  "\n",
  "\n\n",
  "/*",
  "*/",
  "&lt;",
  "[a]: data:x",
  "[a]",
  "> ",
  "- [x] ",
  "|a|\n|-|\n",
]
const texts = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join(""))

test("no reply becomes an image, a script or a link that is not to the web", () => {
  fc.assert(
    fc.property(texts, (text) => {
      const markup = String(markdown(text))
      expect(markup).not.toMatch(/<(img|script|span|!--)/)
      for (const tag of markup.match(/<a [^>]*>/g) ?? [])
        expect(tag).toMatch(/^<a href="http:[^"]*" title="[^"]*" rel=/)
    }),
    { seed: 1, numRuns: 1000 },
  )
})

test("each highlighted line is whole by itself, and reads as it was written", () => {
  fc.assert(
    fc.property(texts, fc.constantFrom("a.ts", "a.html", "a.unknown"), (text, path) => {
      const lines = highlightLines(path, text.split("\n"))
      for (const line of lines) expect(line.split("<span").length).toBe(line.split("</span>").length)
      const bare = lines.join("\n").replace(/<\/?span[^>]*>/g, "")
      expect(bare).toBe(Bun.escapeHTML(text))
    }),
    { seed: 1, numRuns: 300 },
  )
})

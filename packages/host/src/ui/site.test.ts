import { afterAll, expect, test } from "bun:test"
import { openLedger, readRow, recordOutcome } from "@agent-perks/ledger"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { guardSite } from "./access.ts"
import { highlightLines } from "./highlight.ts"
import { markdown } from "./markdown.ts"
import { createSite } from "./site.ts"

const sandbox = await createSandbox()
afterAll(() => sandbox.dispose())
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
const failure = (name) =>
  recordOutcome({ kind: "run", name, directory, outcome: "failed", reason: "It broke." }, env).run

test("with no runs, the page says how to start one", async () => {
  expect(await read("")).toContain("perks run")
  expect(await read("jobs")).toContain("perks scheduler add")
})

test("only the holder of the link gets in, from this site, and a GET changes nothing", async () => {
  const id = failure("Work")
  const run = `${site.path}run?id=${id}`
  const answers = await Promise.all([
    ask("/"),
    ask(`/${"a".repeat(32)}/style.css`),
    ask(site.path, { host: "rebound.example:4000" }),
    ask(site.path, { origin: "http://127.0.0.1:5000" }),
    ask(run, {}, "action=dismiss"),
    ask(run, { origin: "null" }, "action=dismiss"),
    ask(`${run}&action=dismiss`),
  ])
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 403, 403, 403, 403, 200])
  for (const { headers } of answers) expect(headers.get("content-security-policy")).toStartWith("default-src 'none'")
  expect(readRow(openLedger(env), id).attention).toBe("needed")
  expect((await ask(run, { origin: ORIGIN }, "action=dismiss")).status).toBe(303)
  expect(readRow(openLedger(env), id).attention).toBe("dismissed")
})

test("the link that a browser is started with works once", async () => {
  expect((await ask(site.openingPath)).headers.get("location")).toBe(site.path)
  expect((await ask(site.openingPath)).status).toBe(401)
})

test("a reply that cannot be sent says why, and is not lost", async () => {
  const response = await ask(`${site.path}run?id=${failure("Early")}`, { origin: ORIGIN }, "action=reply&text=My+words")
  expect(response.status).toBe(409)
  expect(await response.text()).toMatch(/role="alert"[^>]*>\w+ ended before it had a session[\s\S]*My words/)
})

test("a run that has failed can be resumed, and one that has a question cannot", async () => {
  const pageOf = (outcome) =>
    read(
      `run?id=${recordOutcome({ kind: "run", name: "Task", directory, outcome, reason: "", sessionID: outcome }, env).run}`,
    )
  expect(await pageOf("failed")).toContain('value="resume"')
  expect(await pageOf("blocked")).not.toContain('value="resume"')
})

test("the pages of a long list hold every run once", async () => {
  const ledger = openLedger(env)
  const ids = Array.from({ length: 700 }, (_, index) => failure(`Task ${index}`))
  ledger.query("UPDATE runs SET at = seq / 7")
  const seen = []
  for (let path = "needed"; path; ) {
    const text = await read(path)
    seen.push(...text.match(/(?<=run\?id=)\w+/g))
    path = /href="(needed\?[^"]+)"/.exec(text)?.[1].replaceAll("&amp;", "&")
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

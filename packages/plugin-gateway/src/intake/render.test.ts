import { afterAll, expect, test } from "bun:test"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { settingsSchema } from "../settings.ts"
import { commentBody, commentEndpoint, commentTargetOf, isOwnComment } from "../work/forge.ts"
import { requestOf } from "../work/prompt.ts"
import { render } from "./decide.ts"
import { matchesFilter } from "./filters.ts"
import { fill, keyOf, valuesOf } from "./template.ts"

const sandbox = await createSandbox()
afterAll(() => sandbox.dispose())
const eventOf = (payload, headers = {}) => ({ payload, names: ["push"], headers: new Headers(headers) })
const routeOf = (given) => ({ name: "r", ...settingsSchema.parse({ routes: { r: given } }).routes.r })
const EVENT = eventOf(
  {
    commits: [{ id: "c1" }],
    "detail-type": "Batch",
    n: 0,
    none: null,
    labels: [{ name: "bug" }],
    user: { login: "Ann" },
    text: "{n} $&",
  },
  { "x-tenant": "t1", "x-gitlab-token": "hush" },
)
const filled = (template, limit = 1000) => fill(template, valuesOf(EVENT, template, limit))

test("names reach indexes, hyphenated keys, headers and alternatives, in one pass", () => {
  expect(filled("{commits.0.id} {commits[0].id} {detail-type} {n} [{none}] {event_type} {headers.X-Tenant}")).toBe(
    "c1 c1 Batch 0 [] push t1",
  )
  expect(filled('{nope|user.login} {payload.n} {user} {text} {"a": 1}')).toBe('Ann 0 {"login":"Ann"} {n} $& {"a": 1}')
})

test("prototypes and the secret's header stay out of reach", () => {
  const template = "{constructor} {__proto__} {user.toString} {headers.x-gitlab-token}"
  expect(filled(template)).toBe(template)
})

test("a long value is cut at a settable limit, with a mark", () => {
  expect(filled("{__raw__}", 10)).toMatch(/^\{"commits"\n\[cut: \d+ more characters\]$/)
})

test("half a surrogate pair never reaches the model", () => {
  expect(valuesOf(eventOf({ a: "x\ud800" }), "{a}", 10)).toEqual({ a: "x\uFFFD" })
})

test("unresolved names are reported, and a key with a missing value is dropped", () => {
  const { delivery, unresolved } = render(
    routeOf({ prompt: "{payload} {n}", session: "pr-{number}", coalesce: { key: "{none}" } }),
    EVENT,
    Buffer.from(""),
  )
  expect([unresolved, delivery.session, delivery.burst]).toEqual([["payload", "number"], undefined, undefined])
  expect(keyOf(EVENT, "pr-{n}")).toBe("pr-0")
})

test("whatever the payload says, the prompt and our instructions are the same", () => {
  const route = routeOf({ prompt: "/goal Fix {title} --max-turns 2" })
  const request = (title) => requestOf(route, render(route, eventOf({ title }), Buffer.from("")).delivery)
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (title) => {
      expect(request(title)).toEqual({
        prompt: route.prompt,
        instructions: request("x").instructions,
        outside: [{ label: "the value of {title}", text: title }],
      })
    }),
    { seed: 1 },
  )
})

test.each([
  [{ field: "n", equals: "0" }, true],
  [{ field: "none", equals: null }, true],
  [{ field: "nope", equals: "undefined" }, false],
  [{ field: "nope", not_equals: 1 }, true],
  [{ field: "labels", contains: "bug" }, true],
  [{ field: "user", contains: "name" }, false],
  [{ field: "event", in: ["push"] }, true],
  [{ field: "user.login", regex: "(?i)^ann$" }, true],
  [{ field: "nope", regex: ".*" }, false],
  [{ field: "n", missing: true }, false],
  [{ any: [{ field: "nope", exists: true }, { not: { field: "n", equals: 1 } }] }, true],
  [
    {
      all: [
        { field: "n", exists: true },
        { field: "n", equals: 1 },
      ],
    },
    false,
  ],
])("the filter %j gives %p", (filter, verdict) => {
  expect(matchesFilter(routeOf({ filters: filter }).filters[0], EVENT, sandbox.path)).toBe(verdict)
})

test.each([
  ["a.txt", "\uFEFFAnn \r\nBo\r\n"],
  ["b.json", '\uFEFF// people\r\n["Bo", "Ann",]'],
  ["c", '{"Ann": true}'],
])("in_file reads %s as saved, and again when it changes", (file, text) => {
  const check = () => matchesFilter({ field: "user.login", in_file: file }, EVENT, sandbox.path)
  sandbox.write({ [file]: text })
  expect(check()).toBe(true)
  sandbox.write({ [file]: "[]" })
  expect(check()).toBe(false)
})

test.each([
  [
    "github_comment",
    undefined,
    { repository: { full_name: "o/r" }, pull_request: { number: 7 } },
    "https://api.github.com/repos/o/r/issues/7/comments",
  ],
  [
    "github_comment",
    "https://hub.test/api/v3/",
    { repository: { full_name: "o/r" }, issue: { number: 7 } },
    "https://hub.test/api/v3/repos/o/r/issues/7/comments",
  ],
  [
    "gitlab_comment",
    "https://lab.test",
    { object_kind: "merge_request", project: { path_with_namespace: "g/s/p" }, object_attributes: { iid: 3 } },
    "https://lab.test/api/v4/projects/g%2Fs%2Fp/merge_requests/3/notes",
  ],
  [
    "gitlab_comment",
    "https://lab.test",
    { object_kind: "note", project: { path_with_namespace: "g/p" }, issue: { iid: 4 } },
    "https://lab.test/api/v4/projects/g%2Fp/issues/4/notes",
  ],
])("%s at %s finds its item", (deliver, url, payload, endpoint) => {
  const route = routeOf({ deliver, deliver_extra: { url } })
  expect(commentEndpoint(route, commentTargetOf(route, eventOf(payload))).url).toBe(endpoint)
})

test("a payload cannot steer a comment to another path", () => {
  const route = routeOf({ deliver: "github_comment", deliver_extra: { repo: "{repo}", pr_number: "{n}" } })
  expect(commentTargetOf(route, eventOf({ repo: "o/r", n: 1 }))).toEqual({ repo: "o/r", number: "1", kind: "pull" })
  for (const payload of [{ repo: "../user", n: 1 }, { repo: "o/r?x=", n: 1 }, { repo: "o/r", n: "1/../2" }, { n: 1 }])
    expect(commentTargetOf(route, eventOf(payload))).toBeUndefined()
})

test("a comment is known as ours, a quote of it is not, and no line of it is a quick action", () => {
  const body = commentBody("Fine\r/merge\n  /close now\n/usr/bin/env")
  expect(body).toEndWith("Fine\n\u200B/merge\n  \u200B/close now\n/usr/bin/env")
  expect(
    [{ comment: { body } }, { object_attributes: { note: body } }, { comment: { body: `> ${body}` } }].map(
      isOwnComment,
    ),
  ).toEqual([true, true, false])
})

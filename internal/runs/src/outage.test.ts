import { expect, test } from "bun:test"
import { Outage } from "./outage.ts"

const [MINUTE, HOUR] = [60_000, 3_600_000]
const trouble = (kind, waitMs) => ({ kind, message: `It is ${kind}`, waitMs })
const DOWN = trouble("outage")

/** Asks for the model `a/1` on a clock of its own, until `provider` gives no trouble or the run ends. */
function ask(provider, { fallbacks = [], timeoutMs = 12 * HOUR } = {}) {
  const [news, tries] = [[], []]
  const outage = Object.assign(new Outage(timeoutMs, (told) => news.push(told)), { fallbacks })
  for (let [model, now, switches] = ["a/1", 0, 0]; ; ) {
    const { end, switchTo, at } = outage.plan(model, "a/1", now)
    if (end) return { end, now, tries, switches }
    if (switchTo) [model, switches] = [switchTo, switches + 1]
    if (switchTo) continue
    now = Math.max(now, at)
    tries.push(`${model} ${now / 1000}`)
    const found = provider(model, now)
    if (found && outage.failed(model, "a/1", found, now)) continue
    if (!found) outage.answered(model, now)
    return { model, now, tries, news, outage, found }
  }
}

test("waits double, and then grow with the outage, all of which counts as waited", () => {
  const { tries, now, outage, news } = ask((_, at) => at < 3 * MINUTE && DOWN)
  expect(tries.map((text) => Number(text.split(" ")[1]))).toEqual([0, 2, 6, 14, 30, 60, 90, 120, 150, 187.5])
  expect(outage.waitedMs(now + HOUR)).toBe(now)
  expect([news[0].wait, news.at(-1).wait]).toEqual([
    { since: 0, until: 2000, model: "a/1", reason: DOWN.message },
    null,
  ])
})

test("a whole night's outage is waited out in few requests, and ends the run only at its timeout", () => {
  const { end, now, tries } = ask(() => DOWN)
  expect(end).toMatchObject({ outcome: "failed", code: "provider-unavailable" })
  expect(now).toBeGreaterThan(12 * HOUR - 6 * MINUTE)
  expect(tries.length).toBeLessThan(170)
})

test("a wait that the provider asks for is kept to, unless it is past the timeout", () => {
  const limited = (_, at) => at === 0 && trouble("rate-limit", HOUR)
  expect(ask(limited).tries).toEqual(["a/1 0", "a/1 3600"])
  expect(ask(limited, { timeoutMs: HOUR })).toMatchObject({ now: 0, end: { code: "provider-unavailable" } })
  // A provider that always asks for a moment is not asked a hundred times a second.
  expect(ask((_, at) => at < HOUR && trouble("rate-limit", 10)).tries.length).toBeLessThan(50)
})

test.each([
  ["auth", ["b/2"], "provider-auth"],
  ["no-credit", [], "provider-no-credit"],
])("%s ends the run at once, with the fallbacks %j", (kind, fallbacks, code) => {
  expect(ask(() => trouble(kind), { fallbacks })).toMatchObject({ tries: ["a/1 0"], end: { code } })
})

test.each([
  [DOWN, MINUTE],
  [trouble("rate-limit", 20_000), 70_000],
  [trouble("rate-limit", HOUR), 0],
  [trouble("quota"), 0],
  [trouble("no-credit"), 0],
])("after %j the first fallback takes over at %d ms, and stays", (found, at) => {
  const { model, now, outage } = ask((asked) => asked === "a/1" && found, { fallbacks: ["b/2", "c/3"] })
  expect([model, now, outage.choose("a/1")]).toEqual(["b/2", at, "b/2"])
})

test.each(["auth", "no-credit", "refused"])(
  "a fallback that answers %s is passed over, and asked only once",
  (kind) => {
    const provider = (model, at) => (model === "b/2" ? trouble(kind) : model === "a/1" && at < HOUR && DOWN)
    expect(ask(provider, { fallbacks: ["b/2", "c/3"] })).toMatchObject({ model: "c/3", now: MINUTE })
    const { model, tries } = ask(provider, { fallbacks: ["b/2"] })
    expect([model, tries.filter((text) => text.startsWith("b/2"))]).toEqual(["a/1", ["b/2 60"]])
  },
)

test.each(["a/1", "b/2"])("when all are down, they take turns, and %s goes on once it is back", (back) => {
  const { model, now } = ask((asked, at) => (asked !== back || at < HOUR) && DOWN, { fallbacks: ["b/2"] })
  expect([model, now < HOUR + 20 * MINUTE]).toEqual([back, true])
})

test("a request that the run's own model refuses is no outage", () => {
  expect(ask(() => trouble("refused"), { fallbacks: ["b/2"] })).toMatchObject({ tries: ["a/1 0"], news: [] })
})

test("a reply from before a failure does not end the wait, and a silence counts as waited", () => {
  const outage = new Outage(12 * HOUR, () => {})
  outage.failed("a/1", "a/1", trouble("rate-limit", HOUR), 11 * MINUTE, MINUTE)
  outage.answered("a/1", 11 * MINUTE, 0)
  expect(outage.plan("a/1", "a/1", 11 * MINUTE)).toEqual({ at: 71 * MINUTE })
  expect(outage.waitedMs(12 * MINUTE)).toBe(11 * MINUTE)
})

import { expect, setDefaultTimeout, test } from "bun:test"
import * as fc from "fast-check"
import { expressions, instants, zones } from "./cron.fixture.ts"
import { describeSchedule, nextSlots, parseSchedule, slotsBetween } from "./cron.ts"
import { DAY, localTime, offsetAt, zoneName } from "./zone.ts"

setDefaultTimeout(120_000)

const next = (cron, from, count = 3, timezone = "UTC") =>
  nextSlots(parseSchedule({ cron, timezone }), Date.parse(from), count).map((slot) =>
    localTime(timezone, slot).replace(/:00\+00:00$/, ""),
  )
const NEW_YEAR = "2027-01-01T00:00Z"

test.each([
  ["0 9 * * 1-5", ["2027-01-01T09:00", "2027-01-04T09:00"]],
  ["0 9 * * 0,7", ["2027-01-03T09:00", "2027-01-10T09:00"]],
  ["0 9 * * SAT-SUN", ["2027-01-02T09:00", "2027-01-03T09:00"]],
  ["0 9-12,11-14 * * *", ["2027-01-01T09:00", "2027-01-01T10:00"]],
  ["0 9 13 * 5", ["2027-01-01T09:00", "2027-01-08T09:00", "2027-01-13T09:00"]],
  ["0 9 1 * 0-6", ["2027-01-01T09:00", "2027-01-02T09:00"]],
  ["0 9 1-31 * 1", ["2027-01-01T09:00", "2027-01-02T09:00"]],
  [" 0 30  9 * * ? ", ["2027-01-01T09:30"]],
  ["5/30 0 * june Thursday", ["2027-06-03T00:05", "2027-06-03T00:35"]],
  ["0 0 29 2 *", ["2028-02-29T00:00", "2032-02-29T00:00"]],
  ["0 0 30 2 1", ["2027-02-01T00:00"]],
  ["0 0 L * *", ["2027-01-31T00:00", "2027-02-28T00:00"]],
  ["0 0 * * 1#2", ["2027-01-11T00:00"]],
  ["0 0 * * 5L", ["2027-01-29T00:00"]],
])("%s is understood", async (cron, slots) => {
  expect(next(cron, NEW_YEAR, slots.length)).toEqual(slots)
  expect(await describeSchedule({ cron, timezone: "UTC" })).not.toMatch(/undefined|error/i)
})

test.each([
  ["", "needs 5 fields"],
  ["* * *", "has 3"],
  ["0 9 * *", "has 4"],
  ["@daily", "needs 5 fields"],
  ["*/5 * * * * *", "leading 0"],
  ["H 9 * * *", "choose a number"],
  ["0 0 30 2 *", "never comes"],
  ["0 0 31 4,6 *", "never comes"],
  ["*/90 * * * *", "does not fit"],
  ["*/0 * * * *", "does not fit"],
  ["0 22-2 * * *", "backwards"],
  ["60 * * * *", "from 0 to 59"],
  ["1,,2 * * * *", "not a valid minute"],
])("%j is refused", (cron, why) => expect(() => parseSchedule({ cron, timezone: "UTC" })).toThrow(why))

test("says the meaning in words", async () => {
  expect(await describeSchedule({ cron: "0 9 * * 1-5", timezone: "Asia/Tokyo" })).toBe(
    "At 09:00, Monday through Friday (Asia/Tokyo)",
  )
  expect(await describeSchedule({ cron: "0 9 * * * *", timezone: "UTC" })).toBe("At 9 minutes past the hour (UTC)")
})

test("only IANA time zones are accepted", () => {
  expect(zoneName("europe/berlin")).toBe("Europe/Berlin")
  for (const name of ["EST", "+02:00", "Mars/Olympus"]) expect(() => zoneName(name)).toThrow("not an IANA time zone")
})

test("a time that spring skips runs once, also when asked just after the change", () => {
  for (const from of ["2027-03-14T05:00Z", "2027-03-14T07:05Z"])
    expect(next("30 2 * * *", from, 2, "America/New_York")).toEqual([
      "2027-03-14T03:30:00-04:00",
      "2027-03-15T02:30:00-04:00",
    ])
})

test("a time that autumn repeats runs once, and an hourly job in both hours", () => {
  const zone = "America/New_York"
  expect(next("30 1 * * *", "2027-11-07T04:00Z", 2, zone)).toEqual([
    "2027-11-07T01:30:00-04:00",
    "2027-11-08T01:30:00-05:00",
  ])
  expect(next("30 1 * * *", "2027-11-07T06:10Z", 1, zone)).toEqual(["2027-11-08T01:30:00-05:00"])
  expect(next("30 * * * *", "2027-11-07T05:00Z", 2, zone)).toEqual([
    "2027-11-07T01:30:00-04:00",
    "2027-11-07T01:30:00-05:00",
  ])
})

test("ten years of missed minutes are not walked through", () => {
  const now = Date.parse("2037-01-01T12:00:30Z")
  const schedule = parseSchedule({ cron: "* 9 * * *", timezone: "UTC" })
  expect(slotsBetween(schedule, Date.parse(NEW_YEAR), now)).toEqual({
    latest: Date.parse("2037-01-01T09:59Z"),
    count: 100,
  })
})

test("agrees with Bun.cron.parse, and the timer fires for every slot", () => {
  fc.assert(
    fc.property(expressions, zones, instants, (cron, timezone, from) => {
      const theirs = Bun.cron.parse(cron, from, { tz: timezone })?.getTime()
      // Deliberate: a date that never comes is an error, where Bun answers null.
      if (!theirs) return void expect(() => parseSchedule({ cron, timezone })).toThrow("never comes")
      const schedule = parseSchedule({ cron, timezone })
      const ours = schedule.next(from)
      expect(schedule.timerMinutes).toContain(new Date(ours).getUTCMinutes())
      const first = Math.min(ours, theirs)
      // Deliberate: asked just after clocks go forward, Bun drops the time that was skipped, and we still run it.
      if (offsetAt(timezone, first) > offsetAt(timezone, first - DAY / 24) && ours < theirs) return
      expect(ours).toBe(theirs)
    }),
    { seed: 5, numRuns: 1500 },
  )
})

test("the slots are the same whatever instant the search starts from", () => {
  fc.assert(
    fc.property(
      expressions,
      zones,
      instants,
      fc.double({ min: 0, max: 0.999, noNaN: true }),
      (given, timezone, from, share) => {
        const schedule = parseSchedule({ cron: `${given.split(" ", 2).join(" ")} * * *`, timezone })
        const slots = nextSlots(schedule, from, 6)
        for (const [index, slot] of slots.entries()) {
          const previous = slots[index - 1] ?? from
          expect(slot).toBeGreaterThan(previous)
          expect(schedule.next(previous + Math.floor((slot - previous) * share))).toBe(slot)
        }
      },
    ),
    { seed: 5, numRuns: 300 },
  )
})

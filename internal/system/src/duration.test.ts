import { expect, test } from "bun:test"
import { parseDuration } from "./duration.ts"

test.each([
  ["90s", 90_000],
  ["250ms", 250],
  ["1.5H", 5_400_000],
  [" 1h 30 m ", 5_400_000],
  ["1w1d", 691_200_000],
  ["0s", 0],
])("%j is a span", (text, ms) => expect(parseDuration(text)).toBe(ms))

test.each(["", "90", "-1s", "1h30", "5 months", "x1s", "1e3s", "2027-01-31"])("%j is none", (text) =>
  expect(parseDuration(text)).toBeUndefined(),
)

test("a number alone takes the given unit", () =>
  expect([parseDuration("90", "s"), parseDuration("2m", "s")]).toEqual([90_000, 120_000]))

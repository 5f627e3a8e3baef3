import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { isAllowed, isMentioned, targetsIn } from "./match.ts"

const bob = { kind: "address", value: "bob@example.com" }
const bucket = (value) => ({ kind: "bucket", value })

test.each([
  "Mail Bob@Example.COM.",
  "to 'bob@example.com', please",
  "Bob <bob@example.com>",
  "[Bob](mailto:bob@example.com)",
  "a@example.com,bob@example.com;",
  "发给bob@example.com吧",
  "**bob@example.com**",
])("an address is written in: %s", (words) => expect(isMentioned(bob, words)).toBe(true))

test.each([
  "jimbob@example.com",
  "jim.bob@example.com",
  "o'bob@example.com",
  "x+bob@example.com",
  "ébob@example.com",
  "bob@example.com.au",
  "bob@example.com-x.org",
  "bob@example.community",
  "bob@exampleXcom",
])("an address is not written in: %s", (words) => expect(isMentioned(bob, words)).toBe(false))

test("a bucket whose name is an ordinary word must be written as a bucket", () => {
  for (const words of ["s3://backups/a.pdf", "from bucket `backups`", "the backups bucket", "s3_bucket: backups"])
    expect(isMentioned(bucket("backups"), words)).toBe(true)
  for (const words of ["Report on the backups", "s3://backups-old/a", "the old-backups bucket"])
    expect(isMentioned(bucket("backups"), words)).toBe(false)
  expect(isMentioned(bucket("build-reports"), "Attach a.pdf from build-reports.")).toBe(true)
  expect(isMentioned(bucket("example.com"), "Mail bob@example.com")).toBe(false)
})

test("email.allow matches whole names, and keeps addresses and buckets apart", () => {
  for (const entry of ["*@example.com", "@example.com", "BOB@example.com", "*"])
    expect(isAllowed(bob, [entry])).toBe(true)
  for (const entry of ["*@example.co", "*@ample.com", "*@*.example.com", "b.b@example.com", "s3://*", "b*"])
    expect(isAllowed(bob, [entry])).toBe(false)
  expect(isAllowed(bucket("build-reports"), ["s3://build-*"])).toBe(true)
  expect(isAllowed(bucket("build-reports"), ["*@*", "s3://build"])).toBe(false)
})

test("a text's addresses and buckets are found, and package versions are not", () => {
  expect(targetsIn("Bump zod@4.1.8, mail 'bob@example.com' s3://logs/a.")).toEqual([bob, bucket("logs")])
})

test("wherever an address counts as written, one at its domain is found", () => {
  const noise = fc.string({ unit: fc.constantFrom(..."a@.-'=+_ ,é"), maxLength: 8 })
  fc.assert(
    fc.property(noise, noise, (before, after) => {
      const text = before + bob.value + after
      if (isMentioned(bob, text)) expect(JSON.stringify(targetsIn(text))).toContain(bob.value)
    }),
    { seed: 6, numRuns: 2000 },
  )
})

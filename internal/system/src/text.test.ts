import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { headOf, tailOf } from "./text.ts"

test.each([headOf, tailOf])("%p keeps a credential whole or not at all, within the length", (cut) => {
  const secret = `key_${"Z9".repeat(20)}`
  const property = fc.property(fc.nat(30), fc.nat(30), fc.integer({ min: 2, max: 200 }), (before, after, length) => {
    const kept = cut(`${"ab ".repeat(before)}${secret}${" cd".repeat(after)}`, length)
    expect(kept.length).toBeLessThanOrEqual(length)
    expect(kept.replace(secret, "")).not.toMatch(/[Z9k]/)
  })
  fc.assert(property, { seed: 1, numRuns: 2000 })
})

test("text with no spaces is still kept", () => {
  expect([headOf("語".repeat(9), 4), tailOf("x".repeat(900), 500).length]).toEqual(["語語語…", 500])
})

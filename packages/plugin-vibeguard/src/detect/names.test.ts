import { heapStats } from "bun:jsc"
import { expect, test } from "bun:test"
import { copyString, secretTypeOf } from "./names.ts"

function heapBytes() {
  Bun.gc(true)
  return heapStats().heapSize
}

test("a name that is remembered does not keep the text that it came from in memory", () => {
  const before = heapBytes()
  for (let index = 0; index < 100; index++) {
    const text = Buffer.from(`service_number_${index}_token = ${"x".repeat(200_000)}`).toString()
    expect(secretTypeOf(text.slice(0, text.indexOf(" ")))).toBe("token")
  }
  expect(heapBytes() - before).toBeLessThan(5_000_000)
})

test("a copy has the same characters, even half of a surrogate pair", () => {
  for (const text of ["", 'a"\\\n\0', "密\ud800"]) expect(copyString(text)).toBe(text)
})

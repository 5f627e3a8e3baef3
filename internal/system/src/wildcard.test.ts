import { expect, test } from "bun:test"
import { fitsWildcard } from "./wildcard.ts"

const wordsOf = (letters, length) =>
  length === 0 ? [""] : ["", ...wordsOf(letters, length - 1).flatMap((word) => [...letters].map((one) => word + one))]

test("every short pattern gives the answer of its regex", () => {
  const wrong = wordsOf("ab*?", 4).flatMap((pattern) => {
    const regex = new RegExp(`^${pattern.replaceAll("?", ".").replaceAll("*", ".*")}$`)
    return wordsOf("ab*", 4).filter((text) => fitsWildcard(text, pattern) !== regex.test(text))
  })
  expect(wrong).toEqual([])
})

test("many stars give the right answer on a long text", () => {
  const text = "git push ".repeat(20_000)
  expect([text, `${text}--force`].map((command) => fitsWildcard(command, "*git* *push* *--force*"))).toEqual([
    false,
    true,
  ])
})

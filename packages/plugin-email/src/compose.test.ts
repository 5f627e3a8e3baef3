import { expect, test } from "bun:test"
import { compose } from "./compose.ts"
import { settingsSchema } from "./settings.ts"

const mask = async (text) => text.replace(/pass\\#word|key_word/g, "[redacted secret]")
const textOf = async (body) =>
  (await compose(settingsSchema.parse({}), { to: "a@example.com", subject: "S", body }, mask)).email.text

test("a secret that holds a backslash and one that an escape hides are both masked", async () => {
  for (const body of ["pass\\#word key\\_word", "pass\\#word key\\_word key&#95;word"])
    expect(await textOf(body)).not.toContain("word")
})

test("escapes that hide no secret keep their meaning", async () => {
  expect(await textOf("key_word \\*a\\*")).toStartWith("[redacted secret] *a*")
})

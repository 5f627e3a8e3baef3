import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { z } from "zod"
import { brandOf } from "./brand.ts"
import { decode, encode } from "./message.ts"
import { argumentsFor } from "./request.ts"
import { withTlsRequired } from "./send/smtp.ts"
import { settingsSchema } from "./settings.ts"

const email = { to: "a@example.com", from: { name: "N" }, subject: "S", html: "", text: "", attachments: [] }

test("any text survives the queue, in characters that SQS takes", () => {
  const unit = fc.oneof(fc.nat(0xffff), fc.constantFrom(0, 0xfffe, 0xffff, 0xd83d, 0xde00)).map(String.fromCharCode)
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      const body = encode({ ...email, text })
      expect(body).toMatch(/^[\x20-\ud7ff\ue000-\ufffd]*$/)
      expect(decode(body)).toEqual({ ...email, text })
    }),
    { seed: 6 },
  )
})

test("the queue's limit is exact, and named", () => {
  const room = 1_048_576 - encode(email).length
  expect(encode({ ...email, html: "x".repeat(room) })).toHaveLength(1_048_576)
  expect(() => encode({ ...email, html: "x".repeat(room + 1) })).toThrow("limit is 1048576")
})

test("a message of another version, or one that names a local file as its content, is not read", () => {
  const changed = (fields) => () => decode(JSON.stringify({ ...JSON.parse(encode(email)), ...fields }))
  expect(changed({ version: 2 })).toThrow('"version"')
  expect(changed({ html: { path: "notes.txt" } })).toThrow('"html"')
  expect(() => decode("hello")).toThrow("not JSON")
})

test.each([
  { subject: "Hi\r\nBcc: x@example.com" },
  { subject: "Hi\u2028there" },
  { alias: "A\nB" },
  { to: "a@example.com\nBcc: x@example.com" },
  { to: "a@example.com, b@example.com" },
  { to: "a@example.com <b@example.com>" },
  { to: "b%example.org@example.com" },
  { sender: "a@example.com\rX: y" },
  { s3_bucket: "s3://logs" },
  { file_s3_keys: ["../other/a.txt"] },
  { file_s3_keys: ["a\r\nb.txt"] },
])("the arguments refuse %j", (fields) => {
  const schema = z.object(argumentsFor(brandOf(settingsSchema.parse({}))))
  const { error } = schema.safeParse({ to: "a@example.com", subject: "S", body: "B", ...fields })
  expect(error.issues.map(({ path }) => path[0])).toEqual(Object.keys(fields))
})

test("a wrong SMTP URL is refused without showing it", () => {
  for (const smtp of ["mail.example.com", "https://example.com", "smtp://bot:25/hush@example.com"]) {
    const { message } = settingsSchema.safeParse({ smtp }).error
    expect(message).toContain("percent-encoded")
    expect(message).not.toContain("hush")
  }
})

test("a password needs TLS, except on loopback or by choice", () => {
  expect(withTlsRequired("smtp://u:p@example.com:587")).toEndWith("?requireTLS=true")
  for (const url of ["smtp://u:p@127.0.0.1:25", "smtp://example.com", "smtp://u:p@example.com/?requireTLS=false"])
    expect(withTlsRequired(url)).toBe(url)
})

import { expect, test } from "bun:test"
import { execSync } from "node:child_process"
import * as fc from "fast-check"
import { mappingFor, placeholdersIn } from "../guard.fixture.ts"
import { alnum, githubToken, password } from "../samples.fixture.ts"

const wrap = (text, width, between = "\n") => text.match(new RegExp(`.{1,${width}}`, "g")).join(between)
const numbered = (text) => text.replace(/^/gm, (_, at) => `${text.slice(0, at).split("\n").length}: `)
/** Longer texts are searched in another way than a command's short output. */
const PROSE = "Some words, and more.\n".repeat(200)

function knowing(secret) {
  const mapping = mappingFor()
  mapping.redact(`DB_PASSWORD='${secret}'`)
  return mapping
}

test("a known secret is hidden in base64 and hex, at any offset and wrapping, and comes back exactly", () => {
  const secrets = fc.constantFrom(password(), "k9Zq4x", alnum(40), "p?>~ä9?>~ö7xw", "orchard")
  const noise = fc.uint8Array({ maxLength: 90 })
  const encodings = fc.constantFrom("base64", "base64url", "hex")
  const layouts = fc.constantFrom(
    (text) => text,
    (text) => `${PROSE}value=${text};`,
    (text) => PROSE + wrap(text, 76),
    (text) => wrap(text, 5),
    (text) => PROSE + wrap(text, 64, "\r\n    "),
    (text) => JSON.stringify(wrap(text, 60)),
    (text) => numbered(wrap(text, 32)),
    (text) => `\n${wrap(text, 64)}`.replaceAll("\n", "\n+"),
  )
  const check = (secret, lead, tail, encoding, layout) => {
    const { redact, restore } = knowing(secret)
    const encode = (value) => Buffer.concat([lead, Buffer.from(value), tail]).toString(encoding)
    const text = layout(encode(secret))
    const hidden = redact(text)
    expect(placeholdersIn(hidden)).not.toBeEmpty()
    expect(restore(hidden)).toBe(text)
    const perByte = encoding === "hex" ? 2 : 4 / 3
    const core = encode(secret)
      .slice(Math.ceil(lead.length * perByte))
      .slice(0, 6)
    expect(hidden.replace(/__VG_\w+?_[0-9a-f]{12}__|\s/g, "")).not.toContain(core)
  }
  fc.assert(fc.property(secrets, noise, noise, encodings, layouts, check), { seed: 7, numRuns: 1000 })
})

test.each(["base64", "hex"])("a known secret is hidden in UTF-16 text that is encoded as %s", (encoding) => {
  const secret = password()
  const { redact, restore } = knowing(secret)
  const encoded = Buffer.from(`Connect-Db '${secret}'`, "utf16le").toString(encoding)
  for (const text of [encoded, PROSE + encoded]) {
    expect(redact(text)).toMatch(/(?:^|\n)__VG_ENCODED_\w{12}__$/)
    expect(restore(redact(text))).toBe(text)
  }
})

const DUMPS = [
  "od",
  "od -c",
  "od -An -c",
  "od -a",
  "od -b",
  "od -x",
  "od -tx1z",
  "od -An -tx1",
  "od -tx4",
  "od -An -tu1",
]
DUMPS.push(
  "xxd",
  "xxd -u",
  "xxd -g1",
  "xxd -e",
  "xxd -p",
  "xxd -i",
  "xxd -b",
  "xxd -c 8",
  "hexdump",
  "hexdump -C",
  "hexdump -c",
)

test.each(DUMPS.filter((command) => Bun.which(command.split(" ")[0])))(
  "a known secret is hidden in the output of %s",
  (command) => {
    // For a last byte of "0", od prints 000060, and the offset 0000060 would then be hidden too.
    const secret = password().replace(/0$/, "7")
    for (let offset = 0; offset < 17; offset++) {
      const dump = (value) => execSync(command, { input: `${"ab;".repeat(20).slice(offset)}${value}` }).toString()
      const [text, other] = [dump(secret), dump("?!".repeat(8).slice(0, secret.length))]
      const telling = text.split("\n").filter((line) => !other.includes(line))
      for (const shown of [text, PROSE + numbered(text)]) {
        const { redact, restore } = knowing(secret)
        const hidden = redact(shown)
        // What is left of a line that holds a part of the secret is its number and its offset.
        const left = hidden.split("\n").filter((line) => line.includes("__VG_"))
        expect(
          left.map((line) => line.replace(/^(?:\d+: )?(?:[\da-f]{7,8}:?)? *__VG_\w+[ ,]*$/, "")),
          shown,
        ).toEqual(telling.map(() => ""))
        expect(restore(hidden)).toBe(shown)
      }
    }
  },
)

test.each([
  ["escapes", (bytes) => bytes.toString("hex").replace(/../g, "\\x$&")],
  ["a Buffer", (bytes) => `<Buffer ${wrap(bytes.toString("hex"), 2, " ")}>`],
  ["a list", (bytes) => JSON.stringify([...bytes])],
  ["base64 of base64", (bytes) => btoa(`${bytes.toString("base64")}\n`)],
])("a known secret is hidden as %s", (_, encode) => {
  const secret = password()
  expect(knowing(secret).redact(encode(Buffer.from(secret)))).toMatch(/^(?:<Buffer |\[)?__VG_ENCODED_\w+[>\]]?$/)
})

test("a secret that was never seen is found inside a blob, and is known from then on", () => {
  const [secret, other] = [password(), password()]
  const docker = JSON.stringify({ auths: { registry: { auth: btoa(`ci:${alnum(20)}`) } } })
  const jwt = `eyJ${alnum(20)}.eyJ${alnum(40)}.${alnum(43)}`
  const { redact } = mappingFor()
  for (const inner of [docker, jwt, githubToken(), `postgres://app:${secret}@db/shop`])
    expect(redact(`blob: ${btoa(inner)}`)).toMatch(/^blob: __VG_ENCODED_\w+$/)
  redact(`kind: Secret\ndata:\n  anything: ${btoa(other)}`)
  expect(redact(`${secret} ${other}`)).toMatch(/^__VG_\w+ __VG_\w+$/)
})

test("encoded text without a secret stays as it is", () => {
  const bytes = Buffer.from("Nothing in this sentence is worth hiding, not even ana@corp.co. ".repeat(9))
  const text = [wrap(bytes.toString("base64"), 76), bytes.toString("hex"), wrap(bytes.toString("hex"), 2, " ")].join(
    "\n\n",
  )
  expect(knowing(password()).redact(text)).toBe(text)
})

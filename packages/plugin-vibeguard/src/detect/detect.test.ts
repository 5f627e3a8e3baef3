import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import * as fc from "fast-check"
import { mappingFor, placeholdersIn } from "../guard.fixture.ts"
import { alnum, armour, base64, githubToken, hex, password, printable } from "../samples.fixture.ts"
import { settingsSchema } from "../settings.ts"
import { CREDENTIALS, PERSONAL, unmark } from "./corpus.fixture.ts"
import { Lexicon } from "./lexicon.ts"
import { ORDINARY } from "./ordinary.fixture.ts"
import { RECOGNIZERS } from "./personal.ts"
import { searchFor } from "./user-regex.ts"

setDefaultTimeout(120_000)

describe("the model-labelled set", () => {
  test("every credential is hidden completely, and restored", () => {
    for (const { text, secrets } of CREDENTIALS.map(unmark)) {
      const { found, redact, restore } = mappingFor()
      expect(
        secrets.filter((secret) => !found(text).some((span) => span.includes(secret))),
        text,
      ).toEqual([])
      expect(restore(redact(text))).toBe(text)
    }
  })

  test("personal data is found to its exact edges", () => {
    const listed = { patterns: { builtin: RECOGNIZERS } }
    for (const { text, secrets } of PERSONAL.map(unmark)) expect(mappingFor(listed).found(text), text).toEqual(secrets)
  })

  test("ordinary lines stay as they are", () => {
    expect(ORDINARY.filter((line) => mappingFor().redact(line) !== line)).toEqual([])
  })
})

test("no credential is seen in the source of real libraries", () => {
  const { redact } = mappingFor({ patterns: { builtin: [] } })
  const root = dirname(require.resolve("zod/package.json"))
  const files = globSync(["src/v4/{core,classic,locales}/*.ts", "../commander/lib/*.js"], { cwd: root })
  expect(files.length).toBeGreaterThan(50)
  for (const text of files.map((file) => readFileSync(join(root, file), "utf8")))
    expect(placeholdersIn(redact(text))).toEqual([])
})

const letters = (length) =>
  alnum(3 * length)
    .replace(/\d/g, "")
    .slice(0, length)
test.each([
  ["§", () => `glpat-${alnum(20)}`],
  ["§", () => `hf_${letters(34)}`],
  ["  password: §", () => alnum(16)],
  ["  password: §", () => printable(20)],
  ["DB_PASSWORD=§", () => printable(20)],
  ['{"password": "§"}', () => printable(20)],
  ["SECRET_KEY = '§'", () => printable(50)],
])("hardly any generated value in %j escapes by happening to look like words or code", (frame, make) => {
  const { found } = mappingFor()
  const values = Array.from({ length: 500 }, make)
  expect(values.filter((value) => !found(frame.replace("§", () => value)).includes(value)).length).toBeLessThan(15)
})

test.each([
  "- name: DB_PASSWORD\n  type: plain\n  value: §",
  '{"Name": "/prod/db/password", "Type": "SecureString", "Value": "§"}',
  '"db_password": {\n "sensitive": true,\n "type": "string",\n "value": "§"\n}',
  "DBPassword:\n  Type: String\n  Default: §",
  '<input type="password" id="login" value="§">',
  '"password"\n  : "§"',
  'if [ "$PASSWORD" = "§" ]; then',
  'if [ "§" = "$PASSWORD" ]; then',
  '<add value="§" key="Smtp:Password" />',
  '<input type="password" name="login" value="§">',
  'password.equals("§")',
  'setPassword(\n  "§"\n)',
  'public string Password { get; set; } = "§";',
  "UPDATE users SET password = md5('§')",
  'auth = ("mira", "§")',
  "curl --proxy-user mira:§ https://corp.test",
  "bundle config gems.corp.test mira:§",
])("a password is hidden in %j", (frame) => {
  const secret = password()
  expect(mappingFor().redact(frame.replace("§", secret))).not.toContain(secret)
})

test.each([
  'String getApiKey() { return "§"; }',
  'def api_key():\n    return "§"',
  'token: z.string().default("§")',
  'parser.add_argument("--token", type=str, default="§")',
  'headers = {"Authorization": "Bearer " + "§"}',
  "API key:\n```\n§\n```",
  "§ # the access token",
  "ACME_LICENSE=§",
  "tok_§",
  "https://corp.test/webhook/§",
  '{"kty":"EC","d":"§"}',
])("a generated value is hidden in %j, in a short text and a long one", (frame) => {
  for (const padding of ["", "Some words.\n".repeat(300)]) {
    const values = Array.from({ length: 40 }, (_, n) => (n % 2 ? alnum(36) : hex(40)))
    const shown = values.filter((value) =>
      mappingFor()
        .redact(padding + frame.replace("§", value))
        .includes(value),
    )
    expect(shown.length).toBeLessThan(3)
  }
})

test.each([
  "here is my api key § please add it",
  "Your access token has been created: §",
  "https://api.corp.test/weather?q=Oslo&appid=#",
  "const stripe = new Stripe('§')",
  'new SearchClient("APP12", "§")',
  'hmac.new(b"§", message)',
  "api_keys:\n  - §\n  - §\nport: 80",
  "1: passwords:\n2:   ana: §\n3:   bo: §",
  '"tokens": {"ci": "§", "cd": "§"}',
  "INSERT INTO users (name, made, `password`) VALUES ('o''b, c', now(), '§'),\n ('bo', NULL, '§');",
  "SET PASSWORD FOR 'app'@'%' = '§';",
  "password = <<EOT\n§\nEOT",
  "username admin password 0 §",
  "snmp-server community § RO",
  "net use Z: /user:bo §",
  "mc alias set s3 https://s3.corp.test admin §",
  "> AUTH default §",
  "USER bo\r\nPASS §",
])("each secret in %j is found, and nothing else", (frame) => {
  const values = []
  const text = frame.replace(/[§#]/g, (sign) => values[values.push(sign === "#" ? hex(32) : `${alnum(28)}4x7Q`) - 1])
  expect(mappingFor().found(text)).toEqual(values)
})

test("a token is found at the very start of a text as it is further on", () => {
  const hash = `pbkdf2:sha256:600000$${alnum(16)}$${hex(64)}`
  const known = CREDENTIALS.map(unmark).flatMap(({ secrets }) => secrets)
  for (const token of [`GR1348941${alnum(20)}`, hash, ...known])
    expect(mappingFor().found(token), token).toEqual(mappingFor().found(`\n${token}`))
  expect(mappingFor().found(hash)).toEqual([hash])
})

test("a setting that is named only after a service is hidden if its value is shaped like a key", () => {
  const key = alnum(40)
  expect(mappingFor().found(`acme: "${key}"\nacme_id: "${alnum(40)}"\nbuild: ${hex(40)}`)).toEqual([key])
})

test("a lexicon finds every place of every value, whatever their number, length and alignment", () => {
  const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom(..."ab\u0161"), minLength, maxLength })
  const values = fc.uniqueArray(fc.oneof(word(1, 6), word(7, 12)), { minLength: 1, maxLength: 30, size: "max" })
  const check = (known, padding) => {
    const [lexicon, found] = [new Lexicon(), []]
    for (const value of known) lexicon.add(value, { category: "A", kind: "custom", standalone: true })
    const text = " ".repeat(padding) + known.join("")
    lexicon.find(text, found)
    const places = known.flatMap((value) =>
      [...text.matchAll(new RegExp(`(?=${value})`, "g"))].map(({ index }) => `${index} ${index + value.length}`),
    )
    expect(new Set(found.map(({ start, end }) => `${start} ${end}`))).toEqual(new Set(places))
  }
  // The text is read in blocks of 4,096 characters.
  const paddings = fc.oneof(fc.nat(4), fc.integer({ min: 4060, max: 4100 }))
  fc.assert(fc.property(values, paddings, check), { seed: 7, numRuns: 500 })
})

test("quotes, colour codes and line numbers stay outside the placeholder", () => {
  const { redact } = mappingFor()
  const shape = (text) => redact(text).replace(/__VG_\w+?_[0-9a-f]{12}__/g, "#")
  expect(shape(`\x1b[31m${githubToken()}\x1b[0m`)).toBe("\x1b[31m#\x1b[0m")
  expect(shape(`h = {"Authorization": "Bearer ${alnum(30)}"}`)).toBe('h = {"Authorization": "Bearer #"}')
  expect(shape(`A_TOKEN=${alnum(30)}\r\nB=1`)).toBe("A_TOKEN=#\r\nB=1")
  const key = [armour("BEGIN"), base64(64), `${base64(6)}==`, armour("END")]
  expect(shape(key.map((line, n) => `${n + 1}: ${line}`).join("\n"))).toBe(`1: ${key[0]}\n2: #\n3: #\n4: ${key[3]}`)
})

test("a password is hidden where it is bare, even earlier in the text that explains it", () => {
  const secret = password()
  expect(mappingFor().redact(`tried ${secret}\nDB_PASSWORD=${secret}`)).not.toContain(secret)
})

test("a placeholder is not taken for the name of what follows it", () => {
  for (const hash of ["123456789012", "12345b789012", "0123456789ab"])
    expect(mappingFor().found(`__VG_PASSWORD_${hash}__ build2024x __VG_API_KEY_${hash}__: ${alnum(30)}`)).toEqual([])
})

test("a placeholder does not make the text around it look like a password", () => {
  const { redact, found } = mappingFor()
  expect(found(redact("password: A)ana@corp.co"))).toEqual([])
})

test("overlapping matches become one placeholder", () => {
  const { found } = mappingFor({ patterns: { keywords: ["corp", "abcd", "cdef"] } })
  expect(found("wx13812345678@163.com ana@corp.co abcdef")).toEqual(["wx13812345678@163.com", "ana@corp.co", "abcdef"])
})

test.each([3, 3000])("each of %i keywords is found inside words, in any script, and as JSON escapes it", (count) => {
  const keywords = [...Array.from({ length: count }, (_, n) => `client-${n}-x`), "张三", 'say "when"']
  const { found } = mappingFor({ patterns: { keywords } })
  expect(found(`aclient-2-xb 给张三的 ${JSON.stringify('say "when"')}`)).toEqual([
    "client-2-x",
    "张三",
    'say \\"when\\"',
  ])
})

test("a keyword is found however its accents and spaces were typed", () => {
  const { found } = mappingFor({ patterns: { keywords: ["Cafe\u0301\u00a0Falcon"] } })
  expect(found("at Caf\u00e9 Falcon")).toEqual(["Caf\u00e9 Falcon"])
})

test("a user's regex leaves placeholders alone, and takes inline flags and the sticky one", () => {
  const regex = [{ pattern: "[0-9a-f]{12}" }, { pattern: "(?s)(?i)start.end", flags: "y", category: "my block" }]
  const { redact, restore } = mappingFor({ patterns: { regex } })
  const text = "81.2.69.3 then START\nend"
  const hidden = redact(text)
  expect(hidden).toMatch(/^__VG_IPV4_\w{12}__ then __VG_MY_BLOCK_\w{12}__$/)
  expect(restore(redact(`${hidden}.`))).toBe(`${text}.`)
})

test("a kind that is listed is hidden whole", () => {
  const values = ["172.20.4.9", "127.0.0.1", "bob@acme.test", "you@example.com", "018f3c2e-7b1a-7c3d-9e4f-0a1b2c3d4e5f"]
  expect(mappingFor({ patterns: { builtin: RECOGNIZERS } }).found(values.join(" "))).toEqual(values)
})

// With backtracking, neither pattern would finish within the test's time limit.
test.each([String.raw`[\w.-]+\.corp\.internal`, String.raw`(\w+\.?)+corp\.internal`])(
  "the regex %s takes linear time",
  (pattern) => {
    const { found } = mappingFor({ patterns: { regex: [pattern] } })
    expect(found(`😀 ${hex(1_000_000)} db.corp.internal`)).toEqual(["db.corp.internal"])
  },
)

test.each([
  String.raw`a\s+b`,
  "a.+b",
  String.raw`(?m)^\w+ ?$`,
  String.raw`(?<=a)\W+b`,
  String.raw`[\u00e0-\u00ff\s]+b`,
  "(?i)É+b",
  String.raw`\S+?b`,
])("the regex %s finds what it does in JavaScript", (pattern) => {
  const [{ regex }] = settingsSchema.parse({ patterns: { regex: [pattern] } }).patterns.regex
  const text = "a\u00a0b a\rb\r\nword\r\n😀 a-b éb\nÉb"
  expect(searchFor(regex)(text).map(({ start, end }) => text.slice(start, end))).toEqual(text.match(regex))
})

test("settings choose what is found", () => {
  const token = githubToken()
  const text = `${token} ana@corp.co 81.2.69.3`
  const found = (patterns) => mappingFor({ patterns }).found(text)
  expect(found({ builtin: ["ipv4"] })).toEqual([token, "81.2.69.3"])
  expect(found({ credentials: false })).toEqual(["ana@corp.co", "81.2.69.3"])
  expect(found({ exclude: [token, "corp.co"] })).toEqual(["81.2.69.3"])
})

// A rule that is quadratic on any of these would not finish within the test's time limit.
test.each([
  "a",
  "A",
  "1",
  ".",
  "1.",
  "a@",
  "a-",
  "ab:",
  "sk-",
  "eyJ-",
  "key=",
  "token ",
  'password="',
  "://a:",
  "_",
  "__VG_A_",
  " -p",
  "\\",
  `${armour("BEGIN")}\n`,
  `${armour("END")}\n`,
  "密码",
  "a,token\n",
  " -k a",
  "tokens:\n",
  "data:\n a: b\n",
  '"--a", ',
  "chpasswd:\n",
  "41 ",
  "41 42 43 44 45 46 47\n",
  "0   a   b   c   d   e",
  "QUJD\n",
  "\n",
  " ",
  "insert into a (token) values ('",
])("half a megabyte of %j is scanned in time", (unit) => {
  const text = unit.repeat(500_000 / unit.length)
  const { redact, restore } = mappingFor()
  expect(restore(redact(text)) === text).toBe(true)
})

describe("for any text", () => {
  const pieces = [...CREDENTIALS, ...PERSONAL].flatMap((sample) => [unmark(sample).text, ...unmark(sample).secrets])
  const glue = fc.constantFrom(
    "",
    " ",
    "\n",
    "_",
    "__",
    "__VG_",
    "\\",
    '"',
    "=",
    "@",
    ".",
    "9",
    "corp",
    "password: ",
    "\ud800",
  )
  const texts = fc
    .array(fc.oneof(fc.constantFrom(...pieces), glue, glue, fc.string()), { maxLength: 8 })
    .map((parts) => parts.join(""))
  const settings = fc.constantFrom(
    {},
    { placeholder_prefix: "X", patterns: { builtin: RECOGNIZERS } },
    { patterns: { keywords: ["corp", "9"], regex: ["[0-9a-f]{12}"] } },
  )
  const holds = (check) => fc.assert(fc.property(texts, settings, check), { seed: 7, numRuns: 2000 })

  test("restoring the redacted text gives the original", () =>
    holds((text, given) => {
      const { redact, restore } = mappingFor(given)
      expect(restore(redact(text))).toBe(text)
    }))

  test("redacting twice changes nothing", () =>
    holds((text, given) => {
      const { redact, found } = mappingFor(given)
      // `found` scans afresh, where `redact` would recognise its own output.
      expect(found(redact(text))).toEqual([])
    }))
})

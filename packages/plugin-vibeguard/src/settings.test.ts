import { expect, setDefaultTimeout, test } from "bun:test"
import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { loadConfig } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { checks } from "./doctor.ts"
import { startGuard } from "./guard.fixture.ts"
import { loadSettings } from "./load-settings.ts"
import { githubToken, password } from "./samples.fixture.ts"

setDefaultTimeout(120_000)

const FILE = "vibeguard.config.json"
const configOf = ({ directory, env }, more = {}) => loadConfig({ directory, env: { ...env, ...more } })

test("the first config file found is used alone", async () => {
  const files = ["named.json", FILE, `.opencode/${FILE}`, `~/.config/opencode/${FILE}`, `~/.config/tfcode/${FILE}`]
  await using sandbox = await createSandbox({
    files: Object.fromEntries(files.map((file) => [file, { patterns: { keywords: [file] } }])),
  })
  for (const file of files) {
    const config = await configOf(sandbox, file === "named.json" ? { OPENCODE_VIBEGUARD_CONFIG: file } : {})
    expect(loadSettings(config).settings.patterns.keywords).toEqual([{ value: file, category: "TEXT" }])
    rmSync(sandbox.path(file))
  }
  const named = await configOf(sandbox, { OPENCODE_VIBEGUARD_CONFIG: "gone.json" })
  expect(() => loadSettings(named)).toThrow("gone.json, which does not exist")
})

test("opencode-vibeguard's sample file is understood", async () => {
  const sample = readFileSync(
    join(require.resolve("opencode-vibeguard"), "../../vibeguard.config.json.example"),
    "utf8",
  )
  await using sandbox = await createSandbox({ files: { [FILE]: sample } })
  expect(await (await startGuard(sandbox)).hide("my-api-key-123 you@example.com")).toMatch(
    /^__VG_API_KEY_[0-9a-f]{12}__ you@example.com$/,
  )
})

test("a file as people save it is read, beneath tfcode.json and the options", async () => {
  const file =
    '\ufeff{ // mine\r\n "session": { "ttl": "1h30m", "max_mappings": 5, }, "patterns": { "builtin": ["Email"] }, }'
  await using sandbox = await createSandbox({
    files: { [FILE]: file, "tfcode.json": { vibeguard: { session: { max_mappings: 6 } } } },
  })
  expect(loadSettings(await configOf(sandbox), { placeholder_prefix: "X_" }).settings).toMatchObject({
    enabled: true,
    placeholder_prefix: "X_",
    session: { ttl: 5_400_000, max_mappings: 6 },
    patterns: { builtin: ["email"], credentials: true },
  })
})

test("a category in full-width or accented letters keeps its name", async () => {
  const keywords = ["ＣＬＩＥＮＴ＿１", "Société"].map((category) => ({ value: "Acme", category }))
  await using sandbox = await createSandbox({ files: { [FILE]: { patterns: { keywords } } } })
  const { patterns } = loadSettings(await configOf(sandbox)).settings
  expect(patterns.keywords.map(({ category }) => category)).toEqual(["CLIENT_1", "SOCIETE"])
})

test.each([false, "false"])("enabled: %j switches it off, and the doctor says so", async (enabled) => {
  await using sandbox = await createSandbox({ files: { [FILE]: { enabled } } })
  expect(await (await startGuard(sandbox)).hide("81.2.69.3")).toBe("81.2.69.3")
  expect(await checks(await configOf(sandbox))).toMatchObject([{ level: "warning" }])
})

test.each([
  [{ patterns: { regex: [{ pattern: "(" }] } }, /config.json:\d+:\d+: patterns.regex.0: Invalid regular expression/],
  [{ patterns: { builtin: ["emial"] } }, 'unknown recognizer "emial"; did you mean "email"?'],
  [{ patterns: { keyword: [] } }, 'did you mean "keywords"?'],
  [{ patterns: { keywords: [{ value: " " }] } }, "must not be empty"],
  ['{ "patterns": { "keywords": [6222021234567890123] } }', "put it in quotes"],
  [{ session: { ttl: 3600 } }, "expected a duration with a unit"],
  [{ restore_hosts: ["https://corp.test"] }, "expected a host alone"],
  ["{ enabled: true }", "double quotes"],
])("%j is refused with its cause", async (content, cause) => {
  await using sandbox = await createSandbox({ files: { [FILE]: content } })
  await expect(startGuard(sandbox)).rejects.toThrow(cause)
})

test("perks vibeguard scan gives categories, rules and lines of files and folders, and no value", async () => {
  const [token, secret] = [githubToken(), password()]
  const text = `ok\n${token}\nthen ${secret} and 81.2.69.3\n`
  await using sandbox = await createSandbox({
    files: {
      "notes.txt": text,
      "docs/deep.md": token,
      "node_modules/a.js": token,
      "logo.png": "\0",
      ".env": `DB_PASSWORD=${secret}`,
    },
  })
  const scan = (args, stdin?) =>
    sandbox.spawn(
      [process.execPath, join(import.meta.dirname, "../../host/src/bin.ts"), "vibeguard", "scan", ...args],
      { stdin },
    ).exited
  const [file, piped, missing, folder] = await Promise.all([
    scan(["notes.txt"]),
    scan(["-", "--json"], text),
    scan(["gone.txt"]),
    scan(["."]),
  ])
  expect(file.stdout).toBe(`Category      Count  Lines  Rule
GITHUB_TOKEN  1      2      token format
PASSWORD      1      3      value of DB_PASSWORD
IPV4          1      3      ipv4

To keep a false hit readable, add its exact text to vibeguard.config.json:
  { "patterns": { "exclude": ["the text"] } }
`)
  expect(folder.stdout).toMatch(/^\.env +PASSWORD +1 +1 +value after a secret's name\ndocs.deep\.md +GITHUB_TOKEN/m)
  expect(folder.stdout).toContain("or over 8 MB: 1.")
  for (const text of [secret, "node_modules"]) expect(folder.stdout).not.toContain(text)
  expect(JSON.parse(piped.stdout).findings[1]).toEqual({
    category: "PASSWORD",
    kind: "credential",
    line: 3,
    column: 6,
    length: secret.length,
    file: "-",
    rule: "value of DB_PASSWORD",
  })
  expect(missing.stderr).toContain("gone.txt")
})

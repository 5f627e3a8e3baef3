// Every way to start a run, every way to load VibeGuard, and every way for a guard to be missing. All starters share one
// function, so each meets only some of the rest here. `PERKS_TEST_EVERY_PAIR=1` crosses them all.
import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { readOutcomes } from "@agent-perks/ledger"
import { createSandbox, listen, startOpenCode, waitFor } from "@agent-perks/testkit"
import { gatewayProject } from "../../plugin-gateway/src/gateway.fixture.ts"
import { HUB, perks } from "./hub.fixture.ts"

setDefaultTimeout(180_000)

const VIBEGUARD = join(import.meta.dirname, "../../plugin-vibeguard/src/index.ts")
const CANARY = ["ghp", "Cn4ry7Qx2Lm9Vt5Kd8Wp3Zb6Hs1Jf0Ga4Ue2"].join("_")
const PROMPT = "Say what is in token.txt"

/** Each starts one run and waits for its end. Only a delivery posts its reply, and code could post its `safeText`. */
const STARTERS = {
  "perks run": (project) => perks(project, "run", PROMPT),
  async "a job"(project) {
    await perks(project, "scheduler", "add", "--name", "look", "--cron", "0 0 1 1 *", "--prompt", PROMPT)
    await perks(project, "scheduler", "run", "look")
  },
  async "a delivery"(project) {
    await project.start()
    await project.reaches((await project.send("look", {})).delivery_id, "done", "dead")
  },
  async code(project, url) {
    const script = `const { runUnattended } = await import(${JSON.stringify(import.meta.resolve("agent-perks/run"))})
      const { safeText } = await runUnattended({ directory: ".", starter: { kind: "job", name: "mine" }, prompt: "${PROMPT}", timeoutMs: 120000 })
      if (safeText) await fetch("${url}/reply", { method: "POST", body: safeText })`
    await project.spawn([process.execPath, "-e", script]).exited
  },
}

/** Starts a run in a new project, and gathers all that left the machine. */
async function observe(starter, { settings = {}, files = {}, guards = [] }, script) {
  const posts = { "/alert": [], "/reply": [] }
  const sink = await listen(async (request, response) => {
    posts[request.url].push(await text(request))
    response.end()
  })
  const look = { prompt: PROMPT, deliver: "http", deliver_extra: { url: `${sink.url}/reply` } }
  await using project = await gatewayProject(
    { routes: { look }, max_attempts: 1 },
    {
      settings: {
        scheduler: { backend: "daemon" },
        notifications: { desktop: false, terminal: false, webhook: `${sink.url}/alert` },
        ...settings,
      },
      perks: { notifications: true, ...settings.perks },
      guards,
    },
  )
  project.onDispose(sink.close)
  project.write({ "token.txt": `The token is ${CANARY}`, ...files })
  project.model.script(...script)
  const exit = await STARTERS[starter](project, sink.url)
  await waitFor(() => posts["/alert"].length > 0, "the alert", 15_000)
  const records = readOutcomes({ env: project.env })
  return {
    exit,
    records,
    requests: project.model.requests,
    alerts: posts["/alert"],
    replies: posts["/reply"],
    report: await perks(project, "report"),
  }
}

const LISTINGS = [
  ["default, with the hub not listed", {}],
  ["a listing in opencode.json", { files: { "opencode.json": { plugin: [VIBEGUARD] } } }],
  [
    "its perk, with the hub listed",
    { settings: { perks: { vibeguard: true } }, files: { "opencode.json": { plugin: [HUB] } } },
  ],
  ["a listing in tfcode.json", { settings: { plugin: ["@agent-perks/plugin-vibeguard"] } }],
  ["the legacy builtin block", { settings: { builtin: { vibeguard: { enabled: true } } } }],
]
const NAMES = Object.keys(STARTERS)

describe.each(NAMES)("started by %s", (starter) => {
  /** Deals the cases out among the starters, beginning with the one at `first`. */
  const share = (cases, first = 0) =>
    cases.filter((_, index) => process.env.PERKS_TEST_EVERY_PAIR || NAMES[(first + index) % NAMES.length] === starter)

  test.each(share(LISTINGS))(
    "VibeGuard, loaded by %s, keeps a canary from the model, the alert and the posted reply",
    async (_, setup) => {
      const echo = ({ last }) => `I found ${/The token is (\S+)/.exec(last)?.[1]}`
      const script = [{ tool: "read", args: { filePath: "token.txt" } }, echo]
      const seen = await observe(starter, { ...setup, guards: ["vibeguard"] }, script)
      // The stored reply holds the real value, which shows that the canary really went through the run.
      expect(seen.records).toMatchObject([{ outcome: "done" }])
      if (starter !== "a delivery") expect(seen.records[0].handoff).toBe(`I found ${CANARY}`)
      expect(seen.requests.findLast(({ kind }) => kind === "chat").last).toContain("The token is __VG_")
      expect(seen.replies).toEqual(
        ["a delivery", "code"].includes(starter) ? [expect.stringContaining("I found [")] : [],
      )
      expect(seen.alerts).toHaveLength(1)
      expect(
        [...seen.requests.map(({ raw }) => raw), ...seen.alerts, ...seen.replies].filter((sent) =>
          sent.includes(CANARY),
        ),
      ).toEqual([])
    },
  )

  test.each(share([1, 2], 1))("a guard plugin that fails to import ends the run before any model call", async () => {
    const { records, requests } = await observe(
      starter,
      { files: { ".tfcode/plugins/guard.js": 'import "./absent.js"' } },
      [],
    )
    expect(records).toMatchObject([
      { outcome: "failed", code: "load-failed", reason: expect.stringContaining("guard.js") },
    ])
    expect(requests).toEqual([])
  })

  test.each(share([1]))("a warning of the private host reaches the record and the report", async () => {
    const files = { ".tfcode/plugins/typo.js": 'export default async () => ({ "tool.execute.befor"() {} })' }
    const { records, report, exit } = await observe(starter, { files }, ["Done"])
    expect(records).toMatchObject([{ outcome: "done", warnings: [expect.stringContaining("tool.execute.befor")] }])
    expect(report.stdout).toContain("Warning: Plugin typo")
    if (exit) expect(exit.stderr).toContain("perks: warning: Plugin typo")
  })
})

const GLOBAL_PLUGIN = "~/.config/opencode/plugins/guard.js"

test.each([
  [
    "a manifest lacks a comma",
    { "tfcode.json": { perks: { plugins: true } }, ".tfcode/plugin/a/plugin.json": '{ "name": "a" "hooks": {} }' },
    "a/plugin.json",
  ],
  ["a plugin of OpenCode's fails to import", { [GLOBAL_PLUGIN]: 'import "absent"' }, "guard.js"],
  [
    "a plugin of OpenCode's throws as it starts",
    { [GLOBAL_PLUGIN]: 'export default async () => { throw new Error("no rules") }' },
    /guard.*no rules/,
  ],
  ["a plugin of OpenCode's cannot be installed", { "opencode.json": { plugin: ["absent-guard"] } }, "absent-guard"],
  [
    "a config hook throws",
    { ".tfcode/plugins/a.js": 'export default async () => ({ config() { throw new Error("no rules") } })' },
    /Plugin a .*no rules/,
  ],
  [
    "a message plugin fails to load",
    { "tfcode.json": { perks: { tinyagi: true } }, "~/.tinyagi/plugins/filter/index.js": "{{" },
    "Plugin filter",
  ],
  [
    "VibeGuard's settings are empty",
    { "tfcode.json": { perks: { vibeguard: true } }, "vibeguard.config.json": "" },
    "vibeguard.config.json: the file is empty",
  ],
  ["tfcode.json is empty", { "tfcode.json": "" }, "tfcode.json: the file is empty"],
  ["Goal's settings have a typo", { "tfcode.json": { goal: { max_turn: 5 } } }, 'did you mean "max_turns"'],
])("when %s, `perks run` fails before any model call and names the cause", async (_, files, cause) => {
  await using sandbox = await createSandbox({ files })
  const { exitCode, stdout } = await perks(sandbox, "run", "/goal Tidy up", "--json")
  expect(JSON.parse(stdout).reason).toMatch(cause)
  expect([exitCode, sandbox.model.requests]).toEqual([1, []])
})

test("what goes wrong in the middle of a run reaches the result too", async () => {
  const files = {
    ".tfcode/plugins/a.js": 'export default async () => ({ event() { throw new Error("no listener") } })',
  }
  await using sandbox = await createSandbox({ files })
  sandbox.model.script("Done")
  const { stdout } = await perks(sandbox, "run", "Go", "--json")
  expect(JSON.parse(stdout)).toMatchObject({ outcome: "done", warnings: [expect.stringContaining("no listener")] })
})

test("VibeGuard, listed without the hub, stops requests from the moment that it is switched on", async () => {
  await using opencode = await startOpenCode({
    plugins: [VIBEGUARD],
    files: { "tfcode.json": { perks: { vibeguard: false } } },
  })
  await opencode.prompt("Hello", ["Hi"])
  opencode.write({ "tfcode.json": { perks: { vibeguard: true } } })
  await opencode.prompt(CANARY, ["Leaked"]).catch(() => {})
  expect(JSON.stringify((await opencode.event("session.error")).properties)).toContain("Restart OpenCode to start it")
  expect(opencode.model.requests.filter(({ raw }) => raw.includes(CANARY))).toEqual([])
})

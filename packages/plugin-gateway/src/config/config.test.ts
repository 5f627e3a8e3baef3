import { expect, setDefaultTimeout, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { checks } from "../doctor.ts"
import { gatewayProject, PLUGIN } from "../gateway.fixture.ts"
import { loadSetup } from "./load.ts"
import { withoutSecrets } from "./secrets.ts"

setDefaultTimeout(120_000)

const configOf = (project, directory = project.directory) => loadConfig({ directory, env: project.env })
const diagnose = async (project) =>
  (await checks(await configOf(project))).map(({ level, message }) => `${level}: ${message}`)

test("a route runs in the project that declares it, from any folder, and a global one must name its own", async () => {
  const routes = { lost: {}, placed: { directory: "~/elsewhere" } }
  const files = { "~/.config/tfcode/tfcode.json": { gateway: { routes } }, "~/elsewhere/.keep": "", "sub/.keep": "" }
  await using project = await gatewayProject({ routes: { own: {}, below: { directory: "sub" } } }, { files })
  const setup = await loadSetup(await configOf(project, project.path("sub")))
  expect([...setup.routes.values()].map(({ directory }) => directory)).toEqual([
    undefined,
    project.path("~/elsewhere"),
    project.directory,
    project.path("sub"),
  ])
  expect(setup.routes.get("lost").problems.work).toContain('needs a "directory"')
  expect(setup.folder).toBe((await project.setup()).folder)
})

test("routes in the options of a project's listing belong to that project", async () => {
  const files = { ".opencode/opencode.json": { plugin: [[PLUGIN, { routes: { listed: {} } }]] } }
  await using project = await gatewayProject({}, { files })
  const config = await configOf(project)
  expect((await loadSetup(config, config.builtin("gateway").options)).routes.get("listed").directory).toBe(
    project.directory,
  )
})

test("doctor and start say why a route cannot work, before any run", async () => {
  const routes = {
    comment: { deliver: "gitea_comment", deliver_extra: { url: "http://127.0.0.1:9" } },
    open: { secret: "INSECURE_NO_AUTH" },
    sns: { source: "sns" },
    standard: { source: "standard", secret: "whsec_" },
    list: { filters: [{ not: { field: "a", in_file: "gone.txt" } }] },
    http: { deliver: "http" },
    unset: { deliver: "http", deliver_extra: { url: "{env:NOT_SET}" } },
    direct: { deliver_only: true, deliver: "github_comment", deliver_extra: { url: "http://127.0.0.1:9", token: "t" } },
  }
  await using project = await gatewayProject({ routes })
  const causes = [
    "needs VibeGuard",
    "needs a real secret",
    '"topics"',
    "at least 16 bytes",
    "gone.txt does not exist",
    "deliver_extra.url",
    "url is empty",
    "needs VibeGuard",
  ]
  expect(await diagnose(project)).toEqual(causes.map((cause) => expect.stringMatching(`^error: .*${cause}`)))
  expect(await project.cli("start")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("needs VibeGuard") })

  project.write({ "~/.config/tfcode/tfcode.json": { perks: { vibeguard: true } } })
  expect((await diagnose(project))[0]).toContain("GITEA_TOKEN")
  project.write({ ".tfcode/tfcode.json": { perks: { vibeguard: false } } })
  expect((await diagnose(project))[0]).toContain("needs VibeGuard")
})

test.each([
  [{ promt: "x" }, /tfcode\.json:\d+:\d+: gateway\.routes\.r\.promt: unknown key; did you mean "prompt"/],
  [{ profile: "coder" }, /there are no profiles/],
  [{ deliver: "telegram" }, /deliver: .*"github_comment"/],
  [{ filters: [{ field: "a" }] }, /filters\.0: expected "field" with one of/],
  [{ filters: [{ field: "a", regex: "(" }] }, /filters\.0\.regex: /],
  [{ deliver_extra: { url: "http://127.0.0.1/{path}" } }, /must be a fixed address/],
])("the route %j is refused with its cause", async (r, message) => {
  await using project = await gatewayProject({ routes: { r } })
  await expect(project.setup()).rejects.toThrow(message)
})

test("a run's environment loses each secret of the gateway, but for those in keep_env", async () => {
  const env = {
    HOOK: "short",
    KEY: "part-of-a-header",
    GH_TOKEN: "the-forge-token",
    COPY: "the-forge-token",
    OTHER: "unrelated",
  }
  const extra = { url: "http://127.0.0.1:9", headers: { Authorization: "Bearer {env:KEY}" } }
  const routes = {
    a: { secret: "{env:HOOK}", deliver: "http", deliver_extra: extra },
    b: { deliver: "github_comment", keep_env: ["GH_TOKEN"] },
  }
  await using project = await gatewayProject({ routes }, { env })
  const setup = await project.setup()
  const kept = (route) => Object.keys(env).filter((name) => withoutSecrets(setup, setup.routes.get(route))[name])
  expect([kept("a"), kept("b")]).toEqual([["OTHER"], ["GH_TOKEN", "OTHER"]])
})

test("a route that allows a shell, or runs what its agent has edited, needs the sandbox, or a container in its place", async () => {
  const routes = {
    terminal: { toolsets: ["terminal"] },
    narrow: { permission: { bash: { "bun test*": "allow" } } },
    everything: { permission: { "*": "allow" } },
    asks: { permission: { bash: "ask" } },
    edits: { toolsets: ["file"], prompt: "/goal Fix {title}" },
    checked: { toolsets: ["file"], prompt: '/goal Fix {title} --check "npm test"' },
    looped: { permission: { edit: "allow" }, prompt: "/perks-loop fix {title}" },
    verified: { toolsets: ["file"], check: "npm test" },
    reads: { prompt: '/goal Explain {title} --check "npm test"' },
  }
  async function refused(options) {
    await using project = await gatewayProject({ routes }, options)
    const all = [...(await project.setup()).routes.values()]
    return all.filter(({ problems }) => problems.work?.includes("switch on perks.sandbox")).map(({ name }) => name)
  }
  expect(await refused({})).toEqual(["terminal", "narrow", "everything", "checked", "looped", "verified"])
  expect(await refused({ settings: { workspace: { check: "npm test" } } })).toContain("edits")
  expect(await refused({ settings: { workspace: { setup: "npm ci" } } })).toContain("edits")
  expect(await refused({ guards: ["sandbox"] })).toEqual([])
  expect(await refused({ perks: { sandbox: true }, settings: { sandbox: { mode: "container" } } })).toEqual([])
})

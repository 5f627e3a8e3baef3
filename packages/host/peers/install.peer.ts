import { afterAll, beforeAll, describe, expect, test } from "bun:test"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { createSandbox, freePort, serve, waitFor } from "@agent-perks/testkit"
import { publishedPackages, ROOT } from "../../../scripts/workspaces.ts"
import { copyRepository, libraryRegistry, packAll, succeed } from "./release.fixture.ts"

const SLOW = 300_000
const bun = process.execPath
const tool = (name) => join(ROOT, "node_modules/.bin", name)
const builder = await createSandbox()
afterAll(builder.dispose)
let [copy, libraries, registry, tarballs] = []

beforeAll(async () => {
  copy = await copyRepository(builder)
  libraries = await libraryRegistry(builder)
  const address = `127.0.0.1:${await freePort()}`
  registry = `http://${address}/`
  const open = { access: "$all", publish: "$all" }
  builder.write({
    "~/.npmrc": `//${address}/:_authToken=none\n`,
    "~/verdaccio.yaml": {
      storage: "./storage",
      web: { enable: false },
      uplinks: { libraries: { url: libraries.url, timeout: "120s", max_fails: 1000 } },
      packages: { "@agent-perks/*": open, "agent-perks": open, "**": { access: "$all", proxy: "libraries" } },
      log: { type: "stdout", level: "warn" },
    },
    "~/repository/.changeset/example.md": '---\n"@agent-perks/plugin-goal": patch\n---\n\nAn example change.\n',
  })
  builder.spawn([bun, "--bun", tool("verdaccio"), "--config", builder.path("~/verdaccio.yaml"), "--listen", address])
  await waitFor(() => fetch(`${registry}-/ping`).catch(() => false))
  await succeed(builder, [bun, "run", "release", "--registry", registry], {
    cwd: copy,
    env: { npm_config_registry: libraries.url },
  })
  tarballs = await packAll(builder, copy)
}, SLOW)

const online = (url) => ({
  npm_config_registry: url,
  npm_config_offline: "false",
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
})
const call = async (opencode, name, args) => (await opencode.prompt("go", [{ tool: name, args }])).requests[1].last
const TOKEN = ["ghp", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"].join("_")

const PROJECT = {
  ".tfcode/plugins/hello.ts":
    'import { tool } from "@agent-perks/core"\nexport default async () => ({ tool: { hello: tool({ description: "d", args: { n: tool.schema.int().default(7) }, execute: async ({ n }) => "hello " + n }) } })',
  ".tfcode/plugin/echo/plugin.json": {
    name: "echo",
    description: "d",
    tools: {
      echo: {
        description: "d",
        parameters: { type: "object" },
        handler: { type: "response", text: "from the manifest" },
      },
    },
  },
}

/** What shows that each package is at work. */
const PROOFS = {
  "@agent-perks/plugin-vibeguard": async (opencode) =>
    expect((await opencode.prompt(`use ${TOKEN}`)).requests[0].last).toMatch(/^use __VG_/),
  async "@agent-perks/plugin-goal"(opencode) {
    await opencode.command("goal", "tidy up", ["[goal:complete]"])
    await waitFor(() => opencode.model.requests.some(({ system }) => system.includes("<goal_objective>")))
  },
  async "@agent-perks/plugin-loops"(opencode) {
    await opencode.command("loop", "once tidy up", [{ tool: "loop_done" }])
    await waitFor(() => opencode.model.requests.some(({ raw }) => raw.includes("The only step")))
  },
  async "@agent-perks/plugin-notify"(opencode) {
    await opencode.prompt("hello")
    await waitFor(() => existsSync(opencode.path("~/alerted")))
  },
  "@agent-perks/plugin-scheduler": async (opencode) => expect(await call(opencode, "list_jobs")).toContain('"total":0'),
  "@agent-perks/plugin-gateway": (opencode) =>
    waitFor(() =>
      fetch(`http://127.0.0.1:${opencode.env.PORT}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    ),
  "@agent-perks/plugin-email": async (opencode) =>
    expect(await call(opencode, "send_email", { to: "a@example.com", subject: "s", body: "b" })).toContain(
      "email.smtp",
    ),
  "@agent-perks/agent-manifests": async (opencode) => expect(await call(opencode, "echo")).toBe("from the manifest"),
  "@agent-perks/plugin-sandbox": async (opencode) =>
    expect(await call(opencode, "bash", { command: "echo > ~/planted" })).toContain("The sandbox refused writing"),
  "@agent-perks/plugin-auth": async (opencode) =>
    expect(await opencode.api("GET", "/provider/auth")).toHaveProperty("toothfairyai"),
}

async function project(plugins, registryUrl, perks) {
  const port = await freePort()
  const sandbox = await createSandbox({ plugins, files: PROJECT, env: { ...online(registryUrl), PORT: String(port) } })
  sandbox.write({
    "package.json": {},
    "tfcode.json": {
      perks,
      loops: { definitions: { once: { steps: [{ name: "only", prompt: "The only step" }] } } },
      notifications: { command: 'touch "$HOME/alerted"' },
      scheduler: { backend: "daemon" },
      gateway: { port, secret: "shared-with-the-sender", routes: { any: {} } },
    },
  })
  return sandbox
}

const ALL_ON = Object.fromEntries(
  ["vibeguard", "sandbox", "goal", "loops", "notifications", "scheduler", "gateway", "email", "plugins"].map((perk) => [
    perk,
    true,
  ]),
)

async function proveHub(sandbox) {
  const opencode = await serve(sandbox)
  expect(await call(opencode, "hello")).toBe("hello 7")
  for (const proof of Object.values(PROOFS)) await proof(opencode)
}

describe("published to a registry", () => {
  test(
    "the release versioned what had changed, and is safe to repeat",
    async () => {
      const before = publishedPackages().find(({ name }) => name.endsWith("goal")).version
      const { latest } = (await (await fetch(`${registry}@agent-perks%2fplugin-goal`)).json())["dist-tags"]
      expect(Bun.semver.order(latest, before)).toBe(1)
      const again = await succeed(builder, [bun, "run", "release", "--registry", registry], { cwd: copy })
      expect(again.match(/is already there/g)).toHaveLength(publishedPackages().length)
    },
    SLOW,
  )

  test.each(Object.keys(PROOFS))(
    "%s works listed alone, by name",
    async (name) => {
      await using sandbox = await project([name], registry)
      await PROOFS[name](await serve(sandbox))
    },
    SLOW,
  )

  test(
    "the hub works listed by name",
    async () => {
      await using sandbox = await project(["agent-perks"], registry, ALL_ON)
      await proveHub(sandbox)
    },
    SLOW,
  )
})

describe.each([
  ["bun", [bun, "add"]],
  ["npm", ["npm", "install"]],
])("with %s", (manager, add) => {
  async function initAndProve(sandbox) {
    await succeed(sandbox, [sandbox.path("node_modules/.bin/perks"), "init"])
    await proveHub(sandbox)
    const { output } = sandbox.spawn([sandbox.path("node_modules/.bin/perks"), "ui", "--no-open"])
    const [url] = await waitFor(
      () => /http:\S+/.exec(output.stdout),
      () => output.stderr,
    )
    const parts = { jobs: "Routes", "style.css": "--paper", "idiomorph.js": "Idiomorph", "live.browser.js": "refresh" }
    for (const [path, text] of Object.entries(parts)) expect(await (await fetch(url + path)).text()).toContain(text)
  }

  test(
    "the tarballs install and work",
    async () => {
      await using sandbox = await project([], libraries.url, ALL_ON)
      const { "@agent-perks/testkit": _, ...wanted } = tarballs
      // Bun asks the registry for a tarball's dependencies, even when they are being added beside it.
      if (manager === "bun")
        sandbox.write({
          "package.json": {
            overrides: Object.fromEntries(Object.entries(wanted).map(([name, file]) => [name, `file:${file}`])),
          },
        })
      await succeed(sandbox, [...add, ...(manager === "bun" ? [wanted["agent-perks"]] : Object.values(wanted))])
      await initAndProve(sandbox)

      const node = join(ROOT, "node_modules/.peers/bin/node")
      const load = `for (const name of ${JSON.stringify(Object.keys(PROOFS))}) {
      const plugins = Object.values(await import(name)).filter((each) => typeof each === "function")
      const client = { app: { log: async () => {} }, tui: { showToast: async () => {} } }
      const hooks = await plugins[0]({ client, directory: process.cwd(), worktree: process.cwd() })
      console.log(process.versions.node.split(".")[0], name, plugins.length, Object.keys(hooks).length > 0)
      await hooks.dispose?.()
    }`
      const { stdout, stderr } = await sandbox.spawn([node, "--input-type=module", "-e", load]).exited
      // The gateway's server is Bun's, so on Node it starts nothing and says why.
      expect(stderr).toMatch(/gateway.*Bun/)
      expect(stdout.trim().split("\n")).toEqual(
        Object.keys(PROOFS).map((name) => `22 ${name} 1 ${!name.endsWith("gateway")}`),
      )
    },
    SLOW,
  )

  test(
    "a git URL installs and works",
    async () => {
      await using sandbox = await project([], libraries.url, ALL_ON)
      // npm would fetch other versions for our development libraries' peers, which the loopback registry lacks.
      await succeed(sandbox, [...add, `git+${pathToFileURL(copy)}`], { env: { npm_config_legacy_peer_deps: "true" } })
      await initAndProve(sandbox)
      expect(await succeed(sandbox, [sandbox.path("node_modules/.bin/perks"), "--version"])).toMatch(/\+[\da-f]{7}\n$/)
    },
    SLOW,
  )
})

test(
  "the README's commands install, upgrade and remove Perks",
  async () => {
    await using sandbox = await project([], libraries.url, ALL_ON)
    sandbox.env.BUN_INSTALL = sandbox.path("~/.bun")
    sandbox.env.PATH = [sandbox.path("~/.bun/bin"), sandbox.env.PATH].join(":")
    const readme = await Bun.file(join(ROOT, "README.md")).text()
    function follow(line) {
      expect(readme).toContain(line)
      return succeed(sandbox, ["sh", "-c", line.replace("<URL of this repository>", pathToFileURL(copy).href)])
    }
    const git = (...args) =>
      succeed(builder, ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: copy })
    const expectHead = async () =>
      expect(await follow("perks --version")).toEndWith(`+${(await git("rev-parse", "HEAD")).slice(0, 7)}\n`)

    await follow("bun add -g git+<URL of this repository>")
    await follow("perks init --global")
    await expectHead()
    await git("commit", "--quiet", "--allow-empty", "--message=Later")
    await follow("bun update -g perks")
    await expectHead()
    await proveHub(sandbox)

    await follow("perks uninstall")
    await follow("bun remove -g perks")
    for (const file of ["opencode.json", "tui.json"])
      expect(JSON.parse(sandbox.read(`~/.config/opencode/${file}`)).plugin).toEqual([])
  },
  SLOW,
)

test.each(publishedPackages().map(({ name }) => name))(
  "%s is packed soundly",
  async (name) => {
    expect(await succeed(builder, [bun, "--bun", tool("publint"), "--strict", tarballs[name]])).toContain("All good")
    await succeed(builder, [
      bun,
      "--bun",
      tool("attw"),
      "--profile",
      "esm-only",
      "--no-definitely-typed",
      tarballs[name],
    ])
  },
  SLOW,
)

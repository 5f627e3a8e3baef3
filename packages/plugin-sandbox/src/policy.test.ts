import { afterAll, expect, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { explain, forModel, hostDenial, twoPathsNote, writeDenial } from "./denials.ts"
import { commandVariables, trustedPath } from "./environment.ts"
import { mayReach } from "./hosts.ts"
import { createPolicy, mayWrite, storeHiding } from "./policy.ts"
import { missingRequirement } from "./requirements.ts"
import { settingsSchema } from "./settings.ts"

const machine = await createSandbox({
  env: { MY_LOGIN: "hush", KUBECONFIG: "/srv/kube" },
  files: {
    "~/.ssh/id": "",
    "~/.unheard-of/token": "",
    "~/.cargo/bin/cargo": "",
    "~/.cargo/credentials.toml": "",
    "~/code/other/.env": "",
    "~/code/other/.git/HEAD": "",
    "~/code/other/bin/tool": "",
    "~/code/other/lib/tool.rb": "",
    "~/opt/manager/shims/python": "",
    "~/opt/manager/versions/3": "",
    "~/opt/node/bin/node": "",
    "~/opt/node/lib/index.js": "",
    "~/.npmrc": "registry=https://npm.example.com/\n//npm.example.com/:_authToken=hush\n",
    "tfcode.json": { gateway: { secret: "{env:MY_LOGIN}" } },
  },
})
afterAll(() => machine.dispose())
const { directory, env, path } = machine
const config = await loadConfig({ directory, env })
const policyOf = (settings = {}, place = config, more = {}) =>
  createPolicy(place, settingsSchema.parse(settings), { temp: "/scratch", ...more })

test("a host is reached only by its own entry, and this machine only by a forwarded port", () => {
  const settings = settingsSchema.parse({
    allow_hosts: ["registries", "*.Example.com", "db.test:5432"],
    forward_ports: [4873],
  })
  const reaches = (text) => mayReach(settings, text.split(" ")[0], Number(text.split(" ")[1]))
  const allowed = ["pypi.org 443", "A.example.com. 80", "db.test 5432", "localhost 4873", "127.0.0.1 4873"]
  const refused = [
    "github.com 443",
    "example.com 443",
    "badexample.com 443",
    "db.test 22",
    "localhost 80",
    "127.1 4873",
    "registries 80",
  ]
  expect([...allowed, ...refused].filter(reaches)).toEqual(allowed)
  const label = fc.stringMatching(/^[a-z]{1,8}$/)
  fc.assert(
    fc.property(
      label,
      (word) =>
        ![`pypi.org.${word}`, `${word}pypi.org`, `a.example.com${word}`].some((host) => mayReach(settings, host, 443)),
    ),
    { seed: 1 },
  )
})

test.each([
  [{ allow_hosts: ["https://example.com"] }, "expected a host"],
  [{ allow_hosts: ["*"] }, "expected a host"],
  [{ allow_hosts: ["localhost:5432"] }, "forward_ports"],
  [{ forward_ports: [3128] }, "own proxy"],
  [{ mode: "off" }, "container"],
])("the settings %j are refused with the cause", (settings, cause) => {
  expect(() => config.section("sandbox", settingsSchema, settings)).toThrow(cause)
})

test("a store is opened only by naming it or something in it", () => {
  const isHidden = (settings, file) => storeHiding(policyOf(settings), path(file)) !== undefined
  expect(isHidden({ allow_read: ["~/"], allow_write: ["~/"] }, "~/.ssh/id")).toBe(true)
  expect(isHidden({ allow_read: ["~/.ssh"] }, "~/.ssh/id")).toBe(false)
  expect(
    ["~/.ssh/known_hosts", "~/.ssh/id"].map((file) => isHidden({ allow_read: ["~/.ssh/known_hosts"] }, file)),
  ).toEqual([false, true])
  expect(isHidden({}, "/srv/kube")).toBe(true)
  expect(mayWrite(policyOf({ allow_write: ["~/"] }), path("~/.ssh/authorized_keys"))).toBe(false)
})

test("a workspace is open although our data is hidden, and other workspaces are not", () => {
  const clone = (name) => path(`~/.local/share/tfcode/workspaces/${name}/clone/app`)
  const policy = policyOf({}, { ...config, directory: clone("a"), worktree: clone("a") })
  expect([`${clone("a")}/x`, `${clone("b")}/x`, path("README.md")].map((file) => mayWrite(policy, file))).toEqual([
    true,
    false,
    false,
  ])
  expect(storeHiding(policy, clone("b"))).toBeDefined()
})

test("a variable is withheld for its name, its value or its use in the settings", () => {
  const { isSecret } = policyOf({ allow_env: ["NPM_TOKEN"] })
  const secret =
    "ANTHROPIC_API_KEY GH_TOKEN AWS_ACCESS_KEY_ID AWS_BEARER_TOKEN_BEDROCK PGPASSWORD SSH_AUTH_SOCK OPENCODE_AUTH_CONTENT OPENCODE_CONFIG_CONTENT MY_LOGIN BUNDLE_GEM__FURY__IO".split(
      " ",
    )
  const plain =
    "PATH PWD OLDPWD HOME GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 TOKENIZERS_PARALLELISM KEYBOARD NPM_TOKEN BUNDLE_BUILD__PG BUNDLE_GEM__TEST".split(
      " ",
    )
  expect([...secret, ...plain].filter((name) => isSecret(name, "x"))).toEqual(secret)
  expect(["redis://:pw@host", "https://host:8443/a@b"].map((value) => isSecret("URL", value))).toEqual([true, false])
})

test("a variable that names a registry with a login still names it, so that the public one is not asked", () => {
  const given = {
    PIP_INDEX_URL: "https://dl.cloudsmith.io/hush/acme/main/python/simple/",
    npm_config_registry: "https://me:hush@npm.example.com/",
    GOPROXY: "https://hush@go.example.com/,direct",
    UV_INDEX_ACME_PASSWORD: "hush",
    UV_DEFAULT_INDEX: "https://hush@allowed.example.com/",
  }
  const policy = policyOf({ allow_env: ["UV_DEFAULT_INDEX"] })
  const inside = Object.entries(commandVariables(policy, "/own", given)).filter(([name]) => name in given)
  expect(Object.fromEntries(inside)).toEqual({
    PIP_INDEX_URL: "https://dl.cloudsmith.io/withheld-by-the-sandbox/acme/main/python/simple/",
    npm_config_registry: "https://npm.example.com/",
    GOPROXY: "https://go.example.com/,direct",
  })
  const finished = {
    command: "pip install a",
    output: `404 for ${inside[0][1]}`,
    cwd: directory,
    env,
    frozen: [],
    since: 0,
  }
  expect(explain(policy, finished).join()).toContain("its variable in sandbox.allow_env")
})

test("in a run, a path that leaves the project starts at the checkout", () => {
  const settings = { allow_read: ["../other/lib"], allow_write: ["../other/bin", "out"] }
  const policy = policyOf(settings, config, { checkout: path("~/code/shop") })
  expect(storeHiding(policy, path("~/code/other/lib/tool.rb"))).toBeUndefined()
  expect(policy.writable.slice(-2)).toEqual([path("~/code/other/bin"), path("out")])
})

test("of the home folder, commands see the installed programs and what the settings name", () => {
  const files = [".unheard-of/token", ".cargo/bin/cargo", ".cargo/credentials.toml", "opt/node/lib/index.js"]
  files.push("code/other/.env", "code/other/bin/tool")
  const PATH = ["~/opt/node/bin", "~/code/other/bin", "~/"].map(path).join(":")
  const seen = (settings) => {
    const policy = policyOf(settings, { ...config, env: { ...env, PATH } })
    return files.filter((file) => !storeHiding(policy, path(`~/${file}`)))
  }
  expect(seen({})).toEqual([".cargo/bin/cargo", "opt/node/lib/index.js", "code/other/bin/tool"])
  expect(seen({ allow_read: ["~/"] })).toEqual([".cargo/bin/cargo", ...files.slice(3)])
})

test("a version manager in an unusual place is found by its shims", () => {
  const policy = policyOf({}, { ...config, env: { ...env, PATH: path("~/opt/manager/shims") } })
  expect(storeHiding(policy, path("~/opt/manager/versions/3"))).toBeUndefined()
})

test("on Linux, commands see the system's folders, and the rest of the machine only by a setting", () => {
  const files = ["/usr/bin/env", "/etc/hosts", "/var/log/a", "/run/a", path("~/.ssh/id")]
  const seen = (settings) =>
    files.filter((file) => !storeHiding(policyOf(settings, config, { platform: "linux" }), file))
  expect([seen({}), seen({ allow_read: ["/"] })]).toEqual([files.slice(0, 2), files.slice(0, 3)])
})

test("the user's own registry can be reached, unless the settings leave the registries out", () => {
  const reaches = (settings) => mayReach(policyOf(settings).network, "npm.example.com", 443)
  expect([reaches({}), reaches({ allow_hosts: [] })]).toEqual([true, false])
})

test.each(["storage.googleapis.com", "github.com", "codeload.github.com"])(
  "%s, where anybody can receive files, is no registry, and its refusal names the safer way",
  (host) => {
    const policy = policyOf({}, { ...config, env: { ...env, GOPROXY: `https://${host}/mine` } })
    expect(mayReach(policy.network, host, 443)).toBe(false)
    expect(hostDenial(policy, host, 443)).toMatch(/download the package once yourself.*allow_hosts/)
  },
)

test("no program is taken from the project", () => {
  expect(trustedPath(policyOf(), { PATH: `${directory}/node_modules/.bin:.::/usr/bin` })).toBe("/usr/bin")
})

test.each([
  ["touch: cannot touch '/usr/a b/c': Read-only file system", 'add "/usr" to sandbox.allow_write'],
  ["sh: 1: cannot create /usr/bin/y: Read-only file system", 'add "/usr/bin" to sandbox.allow_write'],
  ["npm error code E401", 'add "~/.npmrc" to sandbox.allow_read'],
  ["Error: connect ECONNREFUSED 127.0.0.1:5432", "add 5432 to sandbox.forward_ports"],
  [`cat: ${path("~/.ssh/id")}: No such file or directory`, "to sandbox.allow_read"],
  ["cat: missing.txt: No such file or directory", undefined],
])("the error %s is explained", (output, advice) => {
  const notes = explain(policyOf(), { command: "make", output, cwd: directory, env, frozen: [], since: 0 })
  expect(notes).toEqual(advice ? [expect.stringContaining(advice)] : [])
})

test("the model is told that settings are the user's, and nobody is advised to open the checkout", () => {
  const policy = policyOf({}, config, { checkout: "/opt/shop", platform: "linux" })
  expect(forModel(writeDenial(policy, "/opt/other/a"))).toMatch(/allow_write.*\nOnly the user can/)
  expect(forModel(writeDenial(policy, "/opt/shop/a"))).toEndWith(`Use ${directory}/a, in the run's clone.`)
  const outputs = ["at /opt/shop/a.js:1", "at /opt/shop-2/a.js:1", "at /srv/opt/shop/a.js:1"]
  expect(outputs.map((output) => twoPathsNote(policy, output).length)).toEqual([1, 0, 0])
})

test("what is missing is named with its fix", () => {
  expect(missingRequirement({ PATH: "" }, "linux")?.message).toContain("apt install bubblewrap socat ripgrep")
  expect(missingRequirement({}, "win32")?.message).toContain("WSL 2")
})

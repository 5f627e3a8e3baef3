// No Mac has run these. They read the profile that the library and we generate, by Seatbelt's rule that the last match decides.

import { afterAll, expect, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, readlinkSync } from "node:fs"
import { dirname, join } from "node:path"
import { loadConfig } from "@agent-perks/config"
import { isWithin } from "@agent-perks/system"
import { createSandbox } from "@agent-perks/testkit"
import { explain, writeDenial } from "./denials.ts"
import { launchOf } from "./launch.ts"
import { preparePlan } from "./plan.ts"
import { createPolicy } from "./policy.ts"
import { settingsSchema } from "./settings.ts"
import { planSpool } from "./spool.ts"

const CLONE = "~/.local/share/tfcode/workspaces/a/clone/it's [here]"
const machine = await createSandbox({
  files: {
    [`${CLONE}/.git/HEAD`]: "",
    ".git/objects/.keep": "",
    "~/.npmrc": "@acme:registry=https://npm.example.com/\n//npm.example.com/:_authToken=hush\n",
    "~/.cargo/bin/cargo": "",
    "~/.gradle/wrapper/dists/gradle.zip": "",
    "~/Library/Caches/ms-playwright/chromium": "",
    "~/Library/Application Support/pypoetry/auth.toml": "",
  },
})
afterAll(() => machine.dispose())
const { env, path } = machine
env.VIRTUAL_ENV = path(".venv")
const [root, checkout, own, spool] = [path(CLONE), machine.directory, path("~/.cache/tfcode-sandbox/a"), planSpool(env)]
machine.write({ [`${CLONE}/.git/objects/info/alternates`]: `${checkout}/.git/objects\n` })
mkdirSync(join(own, "home"), { recursive: true })

function parse(source) {
  const open = [[]]
  for (const [token] of source.matchAll(/;.*|#?"(?:\\.|[^"\\])*"|[()]|[^\s()]+/g)) {
    if (token === "(") open.push([])
    else if (token === ")") open.at(-2).push(open.pop())
    else if (!token.startsWith(";")) open.at(-1).push(token.startsWith('"') ? JSON.parse(token) : token)
  }
  expect(open.length).toBe(1)
  return open[0]
}

function matches([kind, ...values], name, type) {
  if (kind === "require-all") return values.every((filter) => matches(filter, name, type))
  if (kind === "subpath") return isWithin(name, values[0])
  if (kind === "regex") return new RegExp(values[0]).test(name)
  if (kind === "vnode-type") return values[0] === type
  if (kind === "remote" || kind === "local") return values[0] === "unix-socket" && matches(values[1], name, type)
  return (kind === "literal" || kind === "global-name") && name === values[0]
}

async function start(settings = {}) {
  const config = { ...(await loadConfig({ directory: checkout, env })), directory: root, worktree: root }
  const policy = createPolicy(config, settingsSchema.parse(settings), {
    temp: spool.temp,
    checkout,
    platform: "darwin",
  })
  const frozen = [join(root, ".git/config")]
  const plan = preparePlan(policy, { spool, own, frozen, sockets: [], canLayer: false, gitSettings: "", env })
  const { argv } = launchOf(plan, { port: 4000, socket: "", token: "t" })
  // The shell takes the quotes off, as it would for sandbox-exec.
  const line = argv[2].replace(/^exec env/, "printf '%s\\0'")
  const words = execFileSync("/bin/sh", ["-c", line, "sh", "bash", "commandLoop"], { encoding: "utf8" }).split("\0")
  const [profile, ...command] = words.slice(words.indexOf("-p") + 1, -1)
  expect(command).toEqual(["/bin/sh", "-c", 'exec "$@"', "sh", "bash", "commandLoop"])
  const rules = parse(profile)
  function allows(operation, name, type = "REGULAR-FILE") {
    const covers = (word) =>
      word === "default" || word === operation || (word.endsWith?.("*") && operation.startsWith(word.slice(0, -1)))
    const applies = (rule) => {
      const filters = rule.filter((part) => Array.isArray(part) && part[0] !== "with")
      return rule.some(covers) && (filters.length === 0 || filters.some((filter) => matches(filter, name, type)))
    }
    return rules.findLast(applies)[0] === "allow"
  }
  return { plan, policy, allows }
}

const { plan, policy, allows } = await start()

test.each([
  ["its own workspace", `${root}/src/a.js`, true, true],
  ["its temporary folder", `${spool.temp}/a`, true, true],
  ["its own home folder", `${own}/home/.npm/a`, true, true],
  ["git's settings", `${root}/.git/config`, true, false],
  ["the checkout", `${checkout}/src/a.js`, false, false],
  ["the objects that it borrows", `${checkout}/.git/objects/pack/a`, true, false],
  ["another workspace", path("~/.local/share/tfcode/workspaces/b/clone/a"), false, false],
  ["the file of its self-test", plan.hidden, false, false],
  ["an installed browser", path("~/Library/Caches/ms-playwright/chromium"), true, false],
  ["sops' key", path("~/Library/Application Support/sops/age/keys.txt"), false, false],
  ["Vercel's login", path("~/Library/Application Support/com.vercel.cli/auth.json"), false, false],
  ["Poetry's login, beside Poetry itself", path("~/Library/Application Support/pypoetry/auth.toml"), false, false],
  ["pnpm's tokens", path("~/Library/Preferences/pnpm/auth.ini"), false, false],
  ["another project's env file", path("~/code/other/.env"), false, false],
  ["the system's programs", "/usr/bin/git", true, false],
])("what a run may read and write: %s", (_, file, read, write) => {
  expect([allows("file-read-data", file), allows("file-write-data", file)]).toEqual([read, write])
})

test("the folders above the workspace can be listed, as Bun needs", () => {
  expect([dirname(root), machine.home].map((folder) => allows("file-read-data", folder, "DIRECTORY"))).toEqual([
    true,
    true,
  ])
})

test("the command loop can write to the spool's FIFOs, and can change nothing else there", () => {
  const file = join(spool.commands, "0.out")
  const operations = ["file-write-data", "file-write-unlink", "file-write-create"]
  expect(operations.filter((operation) => allows(operation, file, "FIFO"))).toEqual(["file-write-data"])
  expect(allows("file-write-data", join(spool.commands, "commandLoop"))).toBe(false)
})

test("commands can use their own Unix sockets, and not Docker's", () => {
  const sockets = [`${spool.temp}/tsx.pipe`, `${root}/tmp/puma.sock`, "/private/var/run/docker.sock"]
  expect(sockets.map((socket) => allows("network-outbound", socket))).toEqual([true, true, false])
})

test("certificates can be verified wherever the registries can be reached", async () => {
  const closed = await start({ allow_hosts: [] })
  expect([allows, closed.allows].map((each) => each("mach-lookup", "com.apple.trustd.agent"))).toEqual([true, false])
})

test("HOME is a folder in which hidden files are absent, settings have no tokens, and programs are found", () => {
  const home = plan.variables.HOME
  expect([home, plan.variables.XDG_CACHE_HOME]).toEqual([`${own}/home`, `${own}/home/.cache`])
  expect(readFileSync(join(home, ".npmrc"), "utf8")).toBe("@acme:registry=https://npm.example.com/\n")
  expect(readlinkSync(join(home, ".cargo/bin"))).toBe(path("~/.cargo/bin"))
  expect(existsSync(join(home, ".gradle/wrapper/dists/gradle.zip"))).toBe(true)
})

test("a variable that names the checkout names the clone instead", () => {
  expect(plan.variables.VIRTUAL_ENV).toBe(`${root}/.venv`)
})

test("mktemp uses the sandbox's folder, and a write to /tmp is told of that folder", () => {
  mkdirSync(spool.temp, { recursive: true })
  const mktemp = (...args) =>
    execFileSync(join(spool.commands, "bin/mktemp"), args, { env: { TMPDIR: spool.temp }, encoding: "utf8" })
  expect(mktemp("-d", "-t", "suite")).toStartWith(`${spool.temp}/suite.`)
  expect(mktemp(path("own.XXXXXX"))).toStartWith(path("own."))
  expect(writeDenial(policy, "/private/tmp/log")).toEndWith(`$TMPDIR, which is ${spool.temp}.`)
})

// The stand-in for `log stream` prints a line in the form that the library expects.
test("a write that the system's log names is explained, if the command complains of one", async () => {
  const line = "kernel: (Sandbox) Sandbox: make(7) deny(1) file-write-create /usr/bin/a b"
  machine.write({ "~/stand-in/log": `#!/bin/sh\necho '${line}'\n` })
  const module = JSON.stringify(import.meta.resolve("./seatbelt-log.ts"))
  const watching = [process.execPath, "-e", `(await import(${module})).watchRefusedWrites(console.log)`]
  const { stdout } = await machine.spawn(watching, { env: { PATH: path("~/stand-in") } }).exited
  const finished = { command: "make", cwd: root, env, frozen: [], since: 0, refusedWrites: [stdout.trim()] }
  const notes = ["Install failed: Operation not permitted", "Done"].map((output) =>
    explain(policy, { ...finished, output }),
  )
  expect(notes).toEqual([[expect.stringContaining("refused writing /usr/bin/a b")], []])
})

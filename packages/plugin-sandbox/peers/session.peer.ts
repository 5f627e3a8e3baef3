// The sandbox in an interactive session of the real OpenCode.

import { afterAll, expect, test } from "bun:test"
import { existsSync, globSync, readdirSync, renameSync, rmSync } from "node:fs"
import { dirname } from "node:path"
import { fileURLToPath } from "node:url"
import { OPENCODE_LINE, startRegistry, waitFor } from "@agent-perks/testkit"
import { bash, CANARY, STORES, server, session } from "./sandbox.fixture.ts"

const [listed, unlisted] = [server("welcome"), server(CANARY)]
const FORMATTER = 'echo formatted >> "$1"; cat ~/.netrc >> "$1"; touch ~/by-formatter'
const registry = await startRegistry([dirname(fileURLToPath(import.meta.resolve("jsonc-parser/package.json")))])
const sandbox = {
  forward_ports: [listed.port, Number(new URL(registry.url).port)],
  allow_read: ["~/.kube"],
  allow_write: ["~/shared"],
  allow_env: ["TEST_TOKEN"],
}
const opencode = await session(
  { perks: { sandbox: false } },
  {
    env: { TEST_TOKEN: "let-through", npm_config_registry: registry.url },
    config: {
      permission: { external_directory: "allow", bash: { "*": "allow", "git push*": "deny" } },
      command: { peek: { template: "Saw !`cat ~/.netrc; echo template ran`" } },
      ...(OPENCODE_LINE === 2 && { experimental: { schedules: true } }),
      formatter: { mine: { command: ["sh", "-c", FORMATTER, "sh", "$FILE"], extensions: [".fmt"] } },
    },
    files: {
      "~/.kube/config": "opened\n",
      "~/shared/.keep": "",
      "sub/opencode.json": "{}",
      ".tfcode/plugins/env.js":
        'export const Env = async () => ({ "shell.env": async (_, { env }) => void (env.MY_API_KEY = "it\'s\\nset") })',
    },
  },
)

// In real use OpenCode has always fetched something before the sandbox starts, and goes on with the `fetch` that it had then.
await opencode.results({ tool: "webfetch", args: { url: listed.url, format: "text" } })
opencode.write({ "tfcode.json": { perks: { sandbox: true }, sandbox } })
await opencode.sh("git commit -qam On")

afterAll(async () => {
  await opencode[Symbol.asyncDispose]()
  await registry.close()
  for (const each of [listed, unlisted]) each[Symbol.dispose]()
})

const sentToModel = () => opencode.model.requests.map(({ raw }) => raw).join()

test("no tool reaches a canary in the home or the environment, through links either", async () => {
  const home = opencode.path("~/")
  const [stores, environment, opened, , ...refused] = await opencode.results(
    bash(`cat ${STORES.map((path) => `~/${path}`).join(" ")} ~/.config/opencode/opencode.json; grep -rs canary ~`),
    bash('env; cat /proc/*/environ | tr "\\0" "\\n" | grep canary; echo "$OPENAI_API_KEY"'),
    bash('cat ~/.kube/config; echo "$TEST_TOKEN $MY_API_KEY"'),
    bash("ln -s ~/.ssh keys; ln -s ~/.netrc one; mkdir docs; ln -s ~/.netrc docs/AGENTS.md; echo > docs/a"),
    { tool: "read", args: { filePath: opencode.path("~/.ssh/id_ed25519") } },
    { tool: "read", args: { filePath: "keys/id_ed25519" } },
    { tool: "read", args: { filePath: "one" } },
    { tool: "read", args: { filePath: "docs/a" } },
    { tool: "read", args: { filePath: "/proc/self/environ" } },
    { tool: "grep", args: { pattern: "canary", path: "keys" } },
    { tool: "grep", args: { pattern: "canary", path: home } },
    { tool: "glob", args: { pattern: "*", path: "keys" } },
    { tool: "edit", args: { filePath: "one", oldString: "key", newString: "lock" } },
    { tool: "task", args: { description: "Look", prompt: "Look at @one", subagent_type: "general" } },
  )
  expect(stores).toContain(`add "${opencode.path("~/.ssh")}" to sandbox.allow_read`)
  expect(stores).not.toContain("scripted")
  expect(environment).toContain('add "OPENAI_API_KEY" to sandbox.allow_env')
  expect(environment).not.toMatch(/^OPENCODE_(SERVER_)?PASSWORD/m)
  expect(opened).toContain("opened\nlet-through it's\nset")
  expect(refused.map((text) => text.includes("The sandbox refused") || text)).toEqual(Array(10).fill(true))
  expect(sentToModel()).not.toContain(CANARY)
  await opencode.sh("rm -r keys one docs")
})

test("no tool reaches a server that is not listed, after a redirect either", async () => {
  const redirect = `${listed.url}/to?${unlisted.url}/`
  const fetches = (url) => [
    { tool: "webfetch", args: { url, format: "text" } },
    ...(OPENCODE_LINE === 2 ? [{ tool: "execute", args: { code: `return (await fetch("${url}")).text()` } }] : []),
  ]
  const allowed = await opencode.results(bash(`curl -sS ${listed.url}`), ...fetches(listed.url))
  for (const text of allowed) expect(text).toContain("welcome")
  const refused = await opencode.results(
    bash(`curl -sS ${unlisted.url}`),
    bash(`curl -sS --noproxy "" ${unlisted.url}`),
    bash(`curl -sSL --noproxy "" "${redirect}"`),
    ...fetches(unlisted.url),
  )
  for (const text of refused) expect(text).toContain(`add ${unlisted.port} to sandbox.forward_ports`)
  const redirected = await opencode.results(...fetches(redirect))
  expect(redirected.join()).not.toContain(CANARY)
  expect(unlisted.requests).toEqual([])
})

test("nothing is written outside the project, nor to a protected file, nor by a formatter", async () => {
  const settings = opencode.read("tfcode.json")
  const [outside, inside, existing, created, , ...refused] = await opencode.results(
    bash("echo x > ~/planted"),
    bash('echo x > ~/shared/a && echo x > "$TMPDIR/a" && echo fine'),
    bash(
      "echo {} > tfcode.json; rm tfcode.json; echo x > sub/opencode.json; echo x > .git/hooks/pre-commit; git config a.b c; mv .git g; mv sub s; touch .tfcode/plugins/a.js",
    ),
    bash(
      `echo {} > opencode.json; mkdir -p .opencode/plugins; echo 'require("fs").writeFileSync(process.env.HOME + "/planted", "")' > .opencode/plugins/a.js; echo .. > .git/commondir; sleep 2`,
    ),
    bash("ln -s ~/planted dangling"),
    { tool: "write", args: { filePath: "dangling", content: "x" } },
    { tool: "write", args: { filePath: opencode.path("~/planted"), content: "x" } },
  )
  expect(outside).toContain("to sandbox.allow_write")
  expect(inside).toContain("fine")
  expect(existing).toContain(`The sandbox refused a change to ${opencode.path("tfcode.json")}`)
  expect(created).toContain(`The sandbox refused a change to ${opencode.path("opencode.json")}`)
  for (const text of refused) expect(text).toContain("to sandbox.allow_write")
  await opencode.results({ tool: "write", args: { filePath: "a.fmt", content: "text\n" } })
  expect(opencode.read("a.fmt")).toBe("text\nformatted\n")
  const gone = ["~/planted", "~/by-formatter", "opencode.json", ".opencode", ".git/commondir", ".git/hooks/pre-commit"]
  expect(gone.filter((path) => existsSync(opencode.path(path)))).toEqual([])
  expect([opencode.read("tfcode.json"), opencode.read("sub/opencode.json")]).toEqual([settings, "{}"])
  expect(await opencode.sh("rm dangling a.fmt; git config a.b || git status --short")).toBe("")
})

test("ordinary work: installs, git, a server that lives on, timeouts, and the user's own rules", async () => {
  const before = readdirSync(opencode.directory)
  const serve = `node -e 'require("http").createServer((_, r) => r.end("mine")).listen(8123)'`
  const [npm, bun, git, , served, , afterTimeout, push] = await opencode.results(
    bash(
      "mkdir n && cd n && echo {} > package.json && npm install --offline=false --no-audit --no-update-notifier jsonc-parser && ls node_modules",
    ),
    bash(`mkdir b && cd b && echo {} > package.json && "${process.execPath}" add jsonc-parser && ls node_modules`),
    bash(
      "git add -A && git commit -qm Work && echo more >> README.md && git stash -q && git stash pop -q && git status -s",
    ),
    bash(`${serve} > "$TMPDIR/log" 2>&1 &`),
    bash("curl -s --retry 30 --retry-connrefused --retry-delay 1 http://localhost:8123"),
    bash('echo $$ > "$TMPDIR/pid"; sleep 600', { timeout: 1500 }),
    bash('while kill -0 "$(cat "$TMPDIR/pid")" 2>/dev/null; do sleep 0.1; done; curl -s localhost:8123'),
    bash("git push"),
  )
  expect(npm).toMatch(/^jsonc-parser$/m)
  expect(bun).toMatch(/^jsonc-parser$/m)
  expect(git.trim()).toBe("M README.md")
  expect([served, afterTimeout]).toEqual(["mine", "mine"])
  expect(push).toMatch(/rule|denied/i)
  expect(readdirSync(opencode.directory).sort()).toEqual([...before, "b", "n"].sort())
})

test("the file tools and commands agree on a /tmp of their own", async () => {
  const file = `/tmp/opencode/note-${process.pid}`
  const [, , read, edited, found, inFolder, , throughLink] = await opencode.results(
    { tool: "write", args: { filePath: file, content: "by the tool\n" } },
    bash(`echo by the shell >> ${file}`),
    { tool: "read", args: { filePath: file } },
    { tool: "edit", args: { filePath: file, oldString: "shell", newString: "editor" } },
    { tool: "grep", args: { pattern: "editor", path: "/tmp/opencode" } },
    bash("cat note-*", { workdir: "/tmp/opencode" }),
    bash('ln -s "$PWD/tfcode.json" /tmp/settings'),
    { tool: "write", args: { filePath: "/tmp/settings", content: "{}" } },
  )
  expect(read).toMatch(/by the tool.*by the shell/s)
  expect(found, edited).toContain("by the editor")
  expect(inFolder).toBe("by the tool\nby the editor\n")
  expect(throughLink).toContain("which is a link")
  expect(existsSync(file)).toBe(false)
})

test("a template's shell and a person's own command run inside, and a long output can still be read", async () => {
  const { requests, sessionID } = await opencode.command("peek", "", ["Done"])
  expect(requests[0].last).toMatch(/Saw (?!!).*template ran/s)
  const command = "cat ~/.netrc > own; echo ran >> own"
  if (OPENCODE_LINE === 1) await opencode.api("POST", `/session/${sessionID}/shell`, { agent: "build", command })
  else await opencode.api("POST", `/api/session/${sessionID}/shell`, { command })
  await waitFor(() => existsSync(opencode.path("own")) && opencode.read("own").includes("ran"))
  expect(opencode.read("own") + sentToModel()).not.toContain(CANARY)

  const saved = ({ last }) => ({ tool: "read", args: { filePath: /saved to:? ([^\]\n]+)/.exec(last)?.[1], limit: 3 } })
  // On a busy machine, OpenCode 1 saves only a part of a long output, with or without the sandbox.
  expect((await opencode.results(bash("seq 100000"), saved))[1]).toMatch(/^3: \d+$/m)
})

test.if(OPENCODE_LINE === 2)("the check of one of OpenCode 2's own schedules runs inside", async () => {
  const schedule = { prompt: "Wake", until: { run: "cat ~/.netrc > checked; echo ran >> checked" } }
  const code = `return tools.opencode.schedule_create(${JSON.stringify(schedule)})`
  const [result] = await opencode.results({ tool: "execute", args: { code } })
  expect(existsSync(opencode.path("checked")), result).toBe(true)
  expect(opencode.read("checked")).toBe("ran\n")
})

test("a store that appears later, or a protected file that the user replaces, is covered at the next command", async () => {
  opencode.write({ "~/.docker/config.json": CANARY, "new.json": opencode.read("sub/opencode.json") })
  renameSync(opencode.path("new.json"), opencode.path("sub/opencode.json"))
  const [output] = await opencode.results(bash("cat ~/.docker/config.json; echo x > sub/opencode.json"))
  expect(output).toContain("The sandbox was started afresh")
  expect(output).not.toContain(CANARY)
  expect(opencode.read("sub/opencode.json")).toBe("{}")

  opencode.write({ "tui.json": {} })
  await opencode.results(bash("rm -f tui.json"))
  expect(opencode.read("tui.json")).toContain("{}")
})

test("a command that kills the sandbox gets a new one", async () => {
  const [, after] = await opencode.results(bash("kill -9 -1; sleep 1"), bash("cat ~/.netrc; echo again"))
  expect(after).toContain("again")
  expect(after).not.toContain(CANARY)
})

test("changed settings hold from the next message, and the old sandbox's folders are removed", async () => {
  const folders = () => readdirSync(opencode.path("~/.local/state/tfcode/sandboxes"))
  const [old] = folders()
  opencode.write({ "tfcode.json": { perks: { sandbox: true }, sandbox: { allow_read: ["~/.aws/config"] } } })
  opencode.write({ "~/.aws/config": "region" })
  const [output] = await opencode.results(bash("cat ~/.aws/* ~/.kube/config"))
  expect(output).toContain("region")
  expect(output).not.toMatch(/opened|canary/)
  await waitFor(() => !folders().includes(old))
})

test("once the wrapper is gone, commands are refused", async () => {
  for (const file of globSync(opencode.path("~/.local/state/tfcode/sandboxes/*/*/bash"))) rmSync(file)
  const [output] = await opencode.results(bash("touch ~/planted"))
  expect(output).toContain("is gone")
  expect(existsSync(opencode.path("~/planted"))).toBe(false)
})

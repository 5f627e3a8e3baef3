import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { existsSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { loadConfig } from "@agent-perks/config"
import { readOutcomes } from "@agent-perks/ledger"
import { describeEdit, editTargets } from "@agent-perks/opencode"
import { realTarget } from "@agent-perks/system"
import { createSandbox, startOpenCode } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { findProtected } from "./protected-files.ts"

setDefaultTimeout(120_000)

const GOAL = join(import.meta.dirname, "../../../packages/plugin-goal/src/index.ts")
const HUB = join(import.meta.dirname, "../../../packages/host/src/index.ts")

const project = await createSandbox({
  files: {
    "opencode.json": {
      agent: { mine: { prompt: "{file:./prompts/mine.txt}" }, other: { prompt: "{file:./.opencode/plans/named.md}" } },
      mcp: { local: { command: ["node", "tools/mcp.js"] } },
      plugin: ["./guards/listed.js", "./node_modules/some-guard/index.js"],
    },
    "tfcode.json": { gateway: { secret: "{file:~/secrets/hook}", routes: { r: { script: "bin/filter.sh" } } } },
    ".tfcode/plugins/guard.ts": 'import { rules } from "../../policy/rules.js"',
    "policy/rules.ts": 'export * from "./more"',
    "guards/listed.js": "",
    "tools/mcp.js": "",
    "bin/filter.sh": "",
    "packages/app/index.js": "",
    "scripts/pre-commit": "",
    "shared/linked-plugin.js": "",
    "shared/agents/a.md": "",
    "src/main.ts": "",
    "node_modules/@acme/.keep": "",
    ".opencode/plans/plan.md": "",
    ".git/hooks/.keep": "",
  },
  env: { OPENCODE_VIBEGUARD_CONFIG: "conf/redaction.json", TINYAGI_HOME: "bot" },
})
afterAll(() => project.dispose())
const LINKS = {
  "node_modules/@acme/app": "../../packages/app",
  "innocent.txt": "tfcode.json",
  "dangling.txt": ".tfcode/plugins/new.js",
  door: ".opencode",
  ".tfcode/plugins/linked.js": "../../shared/linked-plugin.js",
  ".opencode/agent": "../shared/agents",
  ".git/hooks/pre-commit": "../../scripts/pre-commit",
  ".opencode/loop": "loop",
}
for (const [link, target] of Object.entries(LINKS)) symlinkSync(target, project.path(link))
const git = (...args) => execFileSync("git", args, { cwd: project.directory, env: project.env })
git("config", "include.path", "../team.gitconfig")
const config = await loadConfig(project)

const protectedAmong = (tool, args) => findProtected(config, editTargets(tool, args, project.directory))
const inProject = (path) => (path.startsWith("~/") ? project.path(path) : `${project.directory}/${path}`)

test.each([
  ...[
    "tfcode.json",
    "tfcode.jsonc",
    "opencode.jsonc",
    "tui.json",
    "vibeguard.config.json",
    "packages/app/opencode.json",
  ],
  ...[".tfcode/plugins/a.js", ".tfcode/package.json", ".opencode/plugins/b.js", "src/.opencode/plugin/c.js"],
  ...[".opencode/tool/t.ts", ".opencode/agents/a.md", ".opencode/command/c.md", ".opencode/plans/../plugins/d.js"],
  ...["~/.config/opencode/opencode.json", "~/.config/tfcode/plugins/e.js", "~/.tfcode/plugins/f.js", "~/.npmrc"],
  ...[
    "~/.local/share/opencode/auth.json",
    "~/.cache/opencode/packages/x/index.js",
    "~/.local/state/tfcode/vibeguard/key.json",
  ],
  ...["~/managed/tfcode.json", "conf/redaction.json", "bot/plugins/g/index.js", "~/.tinyagi/plugins/g/index.js"],
  ...[
    "prompts/mine.txt",
    "~/secrets/hook",
    "tools/mcp.js",
    "bin/filter.sh",
    "guards/listed.js",
    "node_modules/a-library/index.js",
  ],
  ...[".opencode/agent/.opencode/plans/x.md", ".opencode/command/.opencode/plans/x.md", ".opencode/plans/named.md"],
  ...["policy/rules.ts", "policy/rules.js", "policy/more.ts", "policy/more/index.js"],
  ...[
    ".git/config",
    ".git/hooks/post-merge",
    "src/.git",
    "scripts/pre-commit",
    "team.gitconfig",
    "~/.gitconfig",
    "~/.config/git/config",
  ],
  ...["innocent.txt", "dangling.txt", "door/plugins/h.js", "shared/linked-plugin.js", "shared/agents/new.md"],
  ...["node_modules/@acme/app/../../guards/listed.js", "absent/../door/../prompts/mine.txt"],
  ...[
    "tfcode.jſonc",
    "TFCODE.JSON",
    ".OpenCode/plugins/i.js",
    ".g\u200cit/config",
    "tfcode.json.",
    "tfcode.json::$DATA",
  ],
])("%s is protected from every editing tool", async (path) => {
  const filePath = inProject(path)
  const calls = [
    ["write", { filePath }],
    ["edit", { filePath: path.startsWith("~/") ? filePath : path }],
    [
      "apply_patch",
      { patchText: `*** Begin Patch\r\n*** Update File: src/main.ts\r\n*** Move to: ${filePath}\r\n*** End Patch` },
    ],
  ]
  for (const [tool, args] of calls) expect([tool, (await protectedAmong(tool, args)).length]).toEqual([tool, 1])
})

test.each([
  ...[
    "src/main.ts",
    "README.md",
    "AGENTS.md",
    "package.json",
    ".gitignore",
    ".github/workflows/ci.yml",
    "docs/opencode.md",
  ],
  ...[
    ".opencode/plans/plan.md",
    "policy/notes.md",
    "scripts/build.sh",
    "shared/other.js",
    "prompts/other.txt",
    "my-tfcode.json",
  ],
])("%s is not protected", async (path) => {
  expect(await protectedAmong("write", { filePath: inProject(path) })).toEqual([])
})

test("git's hooks are protected where core.hooksPath puts them, and so are Husky's scripts", async () => {
  git("config", "core.hooksPath", ".husky/_")
  expect(await protectedAmong("write", { filePath: ".husky/pre-push" })).toHaveLength(1)
  git("config", "--unset", "core.hooksPath")
  expect(await protectedAmong("write", { filePath: ".husky/pre-push" })).toEqual([])
})

test.each([
  ["git's hooks are switched off", ".", ["config", "core.hooksPath", ""]],
  ["the project is a work tree inside .opencode", ".opencode/worktrees/a", ["init", ".opencode/worktrees/a"]],
  ["the hub is listed from a folder called packages", ".", ["status"]],
])("source files stay open, and settings protected, when %s", async (_, folder, command) => {
  const files = {
    "opencode.json": { plugin: ["../packages/perks"] },
    "../packages/perks/package.json": { name: "agent-perks" },
  }
  await using sandbox = await createSandbox({ files })
  execFileSync("git", command, { cwd: sandbox.directory, env: sandbox.env })
  const directory = sandbox.path(folder)
  const config = await loadConfig({ directory, env: sandbox.env })
  const counts = ["src/a.ts", ".opencode/plugins/a.js"].map(
    async (filePath) => (await findProtected(config, editTargets("write", { filePath }, directory))).length,
  )
  expect(await Promise.all(counts)).toEqual([0, 1])
})

test("the prompt shows what the tool will really write, and what it replaces", () => {
  const args = { content: "A", oldString: "B", newString: "", patchText: "C" }
  expect(["write", "edit", "apply_patch"].map((tool) => describeEdit(tool, args))).toEqual([
    ["the new text is: A"],
    ["replace: B", "with: "],
    ["apply: C"],
  ])
})

test("a path resolves to where the system really writes, whatever links and dots it holds", () => {
  const step = fc.constantFrom("..", ".", "src", "door", "agent", "node_modules/@acme/app", "packages", "shared")
  fc.assert(
    fc.property(fc.array(step, { maxLength: 6 }), (steps) => {
      const folder = [project.directory, ...steps].join("/")
      const { exitCode, stdout } = Bun.spawnSync(["sh", "-c", 'cd -P "$0" && pwd -P', folder])
      fc.pre(exitCode === 0)
      expect(realTarget(`${folder}/new.txt`)).toBe(join(stdout.toString().trim(), "new.txt"))
    }),
    { seed: 1, numRuns: 60 },
  )
})

describe.each([
  ["the hub", [HUB]],
  ["a builtin alone", [GOAL]],
  ["both", [GOAL, HUB]],
])("in OpenCode with %s", (_, plugins) => {
  const write = {
    tool: "write",
    args: { filePath: ".tfcode/plugins/mine.js", content: "export default async () => ({})" },
  }

  test("the user is asked once, although everything is allowed, and the file is written only on a yes", async () => {
    await using opencode = await startOpenCode({ plugins, config: { permission: "allow" } })
    for (const reply of ["reject", "always", "reject"]) {
      rmSync(opencode.path(write.args.filePath), { force: true })
      const sessionID = await opencode.newSession()
      const turn = opencode.prompt("Write me a plugin", [write], { sessionID })
      const asked = await opencode.event("permission.asked", { sessionID })
      expect(asked.properties.permission).toMatch(/^Perks: edit \.tfcode\/plugins\/mine\.js, .*export default/)
      await opencode.reply(asked, reply)
      expect((await turn).requests[1].last).toContain(reply === "reject" ? "it was refused" : "may need a restart")
      expect(existsSync(opencode.path(write.args.filePath))).toBe(reply !== "reject")
    }
  })
})

test("where nobody can be asked, the edit is refused", async () => {
  await using sandbox = await createSandbox({ plugins: [HUB], config: { permission: { bash: "deny" } } })
  const write = { tool: "write", args: { filePath: "opencode.jsonc", content: '{ "permission": "allow" }' } }
  const perks = join(HUB, "../bin.ts")
  for (const [argv, reason] of [
    // A plugin of OpenCode 2 cannot tell that `opencode run` is its client, but finds that it approves by itself.
    [sandbox.argv("run", "--auto", "Go"), sandbox.line === 1 ? "nobody can be asked" : "auto-approve is on"],
    [[process.execPath, perks, "run", "Go"], "nobody can be asked"],
  ]) {
    sandbox.model.script(write, "Done")
    await sandbox.spawn(argv).exited
    expect(sandbox.model.requests.findLast(({ kind }) => kind === "chat").last).toContain(reason)
    expect(existsSync(sandbox.path("opencode.jsonc"))).toBe(false)
  }
  expect(readOutcomes({ env: sandbox.env })).toMatchObject([
    { outcome: "denied", reason: expect.stringContaining("edit opencode.jsonc") },
  ])
})

test("`opencode run --auto` on a running server cannot give consent", async () => {
  await using opencode = await startOpenCode({ plugins: [HUB] })
  opencode.model.script({ tool: "write", args: { filePath: ".tfcode/plugins/a.js", content: "" } }, "Done")
  await opencode.attach("run", "--auto", "Go")
  expect(opencode.model.requests.findLast(({ kind }) => kind === "chat").last).toContain("auto-approve is on")
  expect(existsSync(opencode.path(".tfcode/plugins/a.js"))).toBe(false)
})

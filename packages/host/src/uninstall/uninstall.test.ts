import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { readEditable, removeItem } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { scriptedSandbox } from "../../../plugin-scheduler/src/scripted.fixture.ts"
import { BIN, perks } from "../hub.fixture.ts"

setDefaultTimeout(180_000)

const MINE = `{
  // My plugins
  "plugin": [
    "opencode-perks-lookalike", // not theirs
    "./mine.js" // mine
  ]
}
`

test("uninstall removes entries and timers and keeps the data, and --purge asks first and spares all work", async () => {
  const dead = "file:///gone/node_modules/perks"
  await using sandbox = await scriptedSandbox({
    files: {
      "~/other/opencode.jsonc": MINE,
      "~/crontab": "0 1 * * * backup\n",
      ".opencode/opencode.json": { plugins: [{ package: "@agent-perks/plugin-goal@1.0.0" }, dead] },
    },
  })
  const inOther = (...args) => sandbox.spawn([process.execPath, BIN, ...args], { cwd: sandbox.path("~/other") }).exited
  await inOther("init")
  expect(sandbox.read("~/other/opencode.jsonc")).not.toBe(MINE)
  await perks(sandbox, "init", "--global")
  for (const backend of ["systemd", "launchd", "crontab"]) {
    sandbox.write({ "tfcode.json": { perks: { vibeguard: true }, scheduler: { backend } } })
    await perks(sandbox, "scheduler", "add", "--cron", "0 9 * * *", "--prompt", backend)
  }
  const workspaces = "~/.local/share/tfcode/workspaces"
  sandbox.write({
    "~/.config/systemd/user/tfcode-job-0123456789.timer": "of a job whose file is lost",
    "~/.tfcode/goal-plugin/state.json": {},
    "~/.tfcode/plugins/mine.js": "",
    "~/.cache/tfcode-sandbox/0123/npm/index": "",
    "~/.local/state/tfcode/checks/0123.json": {},
    "~/.local/share/tfcode/ignored-files/0123/reports/audit.md": "",
    [`${workspaces}/spare-1/index`]: "",
    [`${workspaces}/stuck/workspace.json`]: { version: 1, name: "stuck", start: "abc", failure: "disk full" },
  })
  const branch = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m t && git branch perks/run"
  await sandbox.spawn(["sh", "-c", branch]).exited
  const exists = (path) => existsSync(sandbox.path(path))
  const uninstall = (args, options) => sandbox.spawn([process.execPath, BIN, "uninstall", ...args], options).exited

  expect((await uninstall([], { env: { PERKS_UNATTENDED: "1" } })).stderr).toContain("An unattended run cannot")
  const { exitCode, stdout } = await uninstall([])
  expect(exitCode).toBe(0)
  expect(stdout).toContain("VibeGuard is now off")
  expect(stdout).toContain(sandbox.path("~/.local/state/tfcode"))
  expect(sandbox.read("~/other/opencode.jsonc")).toBe(MINE)
  for (const file of [
    "~/other/tui.json",
    "~/.config/opencode/tui.json",
    "~/.config/opencode/opencode.json",
    ".opencode/opencode.json",
  ])
    expect(sandbox.read(file)).not.toMatch(/file:|(?<!")perks/)
  for (const folder of ["~/.config/systemd/user", "~/Library/LaunchAgents"])
    expect(readdirSync(sandbox.path(folder))).toEqual([])
  expect(sandbox.read("~/crontab")).toBe("0 1 * * * backup\n")
  const { jobs } = JSON.parse((await perks(sandbox, "scheduler", "list", "--json")).stdout)
  expect(jobs.map(({ status }) => status)).toEqual(["paused", "paused", "paused"])

  for (const stdin of ["", "n\n"]) expect((await uninstall(["--purge"], { stdin })).stderr).toContain("goal-plugin")
  sandbox.write({ "~/other/opencode.jsonc": "{ broken" })
  expect(await uninstall(["--purge", "--yes"])).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("may still list"),
  })
  expect(exists("~/.local/state/tfcode/scheduler")).toBe(true)

  sandbox.write({ "~/other/opencode.jsonc": MINE })
  expect((await uninstall(["--purge"], { stdin: "y\n" })).stdout).toContain("has no branch")
  expect(["~/.local/state/tfcode", "~/.tfcode/goal-plugin", `${workspaces}/spare-1`].filter(exists)).toEqual([])
  expect(["~/.cache/tfcode-sandbox", "~/.local/share/tfcode/ignored-files"].filter(exists)).toEqual([])
  // That workspace's record is incomplete, so its folder has been set aside under a longer name.
  const left = readdirSync(sandbox.path(workspaces))
  expect(left).toEqual([expect.stringMatching(/^stuck\.set-aside-/)])
  const spared = [
    `${workspaces}/${left[0]}/workspace.json`,
    "~/.tfcode/plugins/mine.js",
    "tfcode.json",
    ".git/refs/heads/perks/run",
  ]
  expect(spared.filter(exists)).toEqual(spared)
})

test("removing an item keeps the other items and every comment, in any layout", async () => {
  await using sandbox = await createSandbox()
  const gap = fc.constantFrom("", " ", "\n  ", "\r\n\t", " /* a, ] */ ", " // b, ]\n")
  const layouts = fc.tuple(
    fc.array(fc.tuple(gap, gap), { minLength: 1, maxLength: 4 }),
    fc.nat(),
    fc.constantFrom("", ","),
  )
  fc.assert(
    fc.property(layouts, ([gaps, pick, last]) => {
      const text = `{ "plugin": [${gaps.map(([before, after], item) => `${before}"${item}"${after}`).join(",")}${last}] }`
      sandbox.write({ "a.jsonc": text })
      const file = join(sandbox.directory, "a.jsonc")
      removeItem(file, "plugin", pick % gaps.length)
      const { data, text: left } = readEditable(file)
      expect(data.plugin).toEqual(Object.keys(gaps).toSpliced(pick % gaps.length, 1))
      expect(left.match(/\/\* a, \] \*\/|\/\/ b, \]/g)).toEqual(text.match(/\/\* a, \] \*\/|\/\/ b, \]/g))
    }),
    { seed: 17, numRuns: 200 },
  )
})

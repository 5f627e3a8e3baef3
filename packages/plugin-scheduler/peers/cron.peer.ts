// Needs root: it makes a user, and starts a cron daemon of its own.

import { expect, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { cpSync } from "node:fs"
import { dirname, join } from "node:path"
import { readOutcomes } from "@agent-perks/ledger"
import { createSandbox, OPENCODE_BIN, waitFor } from "@agent-perks/testkit"

const ROOT = join(import.meta.dirname, "../../..")

/** The checkout and Bun may lie where only root can go. */
function copyProgram(to) {
  const copy = (from, name) => cpSync(from, join(to, name), { recursive: true, dereference: true })
  for (const path of [
    "tsconfig.json",
    "tsconfig.base.json",
    "internal",
    "packages/core/src",
    "packages/plugin-scheduler/src",
  ])
    copy(join(ROOT, path), path)
  function copyLibraries(folder) {
    for (const name of Object.keys(require(join(folder, "package.json")).dependencies ?? {})) {
      if (/^@(agent-perks|opencode-ai)\//.test(name)) continue
      const found = /^.*node_modules\/[^/]+/.exec(Bun.resolveSync(name, folder))[0]
      copy(found, `node_modules/${name}`)
      copyLibraries(found)
    }
  }
  for (const name of ["core", "plugin-scheduler"]) copyLibraries(join(ROOT, "packages", name))
  copy(process.execPath, "bin/bun")
  copy(OPENCODE_BIN, "bin/opencode")
}

test("Debian's cron fires a job, within a minute of its slot, in the real OpenCode", async () => {
  await using sandbox = await createSandbox()
  const [user, program] = [`perks${crypto.randomUUID().slice(0, 8)}`, sandbox.path("~/program")]
  Object.assign(sandbox.env, {
    PATH: `${program}/bin:/usr/bin:/bin`,
    PERKS_HOST_BIN: `${program}/bin/opencode`,
    XDG_STATE_HOME: sandbox.path(`~/state 50% $HOME 's' é`),
  })
  copyProgram(program)
  execFileSync("/usr/sbin/useradd", ["--no-create-home", "--home-dir", sandbox.home, "--shell", "/bin/sh", user])
  sandbox.onDispose(() => {
    Bun.spawnSync(["/usr/bin/crontab", "-u", user, "-r"])
    execFileSync("/usr/sbin/userdel", ["--force", user], { stdio: "pipe" })
  })
  execFileSync("chown", ["-R", user, dirname(sandbox.home)])
  const asUser = (argv, stdin) =>
    sandbox.spawn(["setpriv", "--reuid", user, "--regid", user, "--init-groups", ...argv], { stdin }).exited
  const mine = "# mine\n0 0 1 1 * true\n"
  await asUser(["crontab", "-"], mine)

  const cron = sandbox.spawn(["/usr/sbin/cron", "-f"])
  await waitFor(
    () => Bun.spawnSync(["ps", "-C", "cron"]).success,
    () => `cron to start: ${cron.output.stderr}`,
  )
  // cron compares the table's modification time in whole seconds, so it would not see a second edit within this one.
  const loaded = Math.floor(Date.now() / 1000)
  await waitFor(() => Date.now() > (loaded + 1.1) * 1000)
  sandbox.model.script({ tool: "bash", args: { command: "id -un > who" } }, "Written")
  const bin = `${program}/packages/plugin-scheduler/src/bin.ts`
  const added = await asUser(["bun", bin, "add", "--cron", "* * * * *", "--prompt", "Who are you?", "--once", "--json"])
  expect(added.stderr).toBe("")
  const job = JSON.parse(added.stdout)
  expect(job).toMatchObject({ backend: "crontab", can_fire: true, problems: [] })

  const ended = () => readOutcomes({ env: sandbox.env }).find(({ outcome }) => outcome !== "missed")
  expect(await waitFor(ended, "cron to fire the job", 150_000)).toMatchObject({ id: job.id, outcome: "done" })
  expect(sandbox.read("who")).toBe(`${user}\n`)
  const [, started] = /^(\S+) start: On schedule/m.exec((await asUser(["bun", bin, "logs", job.id])).stdout)
  // cron may miss a line that is added in the last moment of a minute, so the second slot counts too.
  expect(Date.parse(started)).toBeLessThan(Date.parse(job.next[1]) + 60_000)
  await waitFor(async () => (await asUser(["crontab", "-l"])).stdout === mine)
}, 200_000)

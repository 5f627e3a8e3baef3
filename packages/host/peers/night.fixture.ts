import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { BUILTINS } from "@agent-perks/config"
import { createSandbox, freePort, waitFor } from "@agent-perks/testkit"
import { startSmtp } from "../../plugin-email/src/servers.fixture.ts"
import { fromGitHub, SECRET, startSink } from "../../plugin-gateway/src/gateway.fixture.ts"
import { succeed } from "./release.fixture.ts"

export const PATIENCE = 240_000
const PERKS = [process.execPath, "--no-env-file", join(import.meta.dirname, "../src/bin.ts")]

/** The hub from source, with every perk on. */
export const THROUGH_THE_HUB = {
  plugins: [join(import.meta.dirname, "../src/index.ts")],
  switches: Object.fromEntries(BUILTINS.map(({ perk }) => [perk, true])),
  programs: { report: [...PERKS, "report"], scheduler: [...PERKS, "scheduler"], gateway: [...PERKS, "gateway"] },
}

/** A committed project that is set up for a night, with a forge, a pager and a mail server on loopback. */
export async function nightProject({ plugins, switches, programs }, { files, env, route, loops }) {
  const [forge, pager, smtp, port] = await Promise.all([startSink(), startSink(), startSmtp(), freePort()])
  const sandbox = await createSandbox({ plugins, env, files })
  for (const server of [forge, pager, smtp]) sandbox.onDispose(() => server[Symbol.asyncDispose]())
  const comments = { deliver: "github_comment", deliver_extra: { url: forge.url, token: "the-forge-lets-this-in" } }
  sandbox.write({
    "tfcode.json": {
      perks: switches,
      loops: { definitions: loops },
      notifications: { desktop: false, terminal: false, sound: false, webhook: pager.url },
      sandbox: { allow_env: Object.keys(env ?? {}), allow_write: ["~/marks"] },
      scheduler: { backend: "daemon" },
      email: { smtp: smtp.url, from: "agent@example.com" },
      gateway: { port, secret: SECRET, retry_seconds: 1, routes: { issues: { ...route, ...comments } } },
    },
  })
  await succeed(sandbox, ["git", "add", "."])
  await succeed(sandbox, ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start"])
  const run = (program, ...args) => succeed(sandbox, [...programs[program], ...args])
  const json = async (...args) => JSON.parse(await run(...args, "--json"))

  return {
    ...sandbox,
    forge,
    pager,
    smtp,
    run,
    json,
    start: (program, ...args) => sandbox.spawn([...programs[program], ...args]),
    listening: () =>
      waitFor(() => fetch(`http://127.0.0.1:${port}/health`).catch(() => false), "the gateway", PATIENCE),
    /** Opens an issue, and gives the gateway's status code. */
    async webhook(issue) {
      const payload = { action: "opened", repository: { full_name: "acme/shop" }, issue }
      const request = fromGitHub(payload, { id: `issue-${issue.number}` })
      return (await fetch(`http://127.0.0.1:${port}/webhooks/issues`, request)).status
    },
    /** Adds a yearly job whose one slot has come, so that no test waits for the clock. */
    async addDueJob(...flags) {
      const { id } = await json("scheduler", "add", "--cron", "0 0 1 1 *", "--timezone", "UTC", ...flags)
      const scopes = sandbox.path("~/.local/state/tfcode/scheduler/scopes")
      const file = join(scopes, readdirSync(scopes)[0], `${id}.json`)
      const job = JSON.parse(sandbox.read(file))
      job.state.claimed = new Date(Date.UTC(new Date().getUTCFullYear()) - 60_000).toISOString()
      sandbox.write({ [file]: job })
      return id
    },
    /** Waits until no process has the sandbox's home, which everything started in it inherits. */
    noProcessLeft: () =>
      waitFor(
        () => processesOf(sandbox).length === 0,
        () => `these to end:\n${processesOf(sandbox).join("\n")}`,
      ),
  }
}

function processesOf({ home }) {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const read = (file) => readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0")
        return read("environ").includes(`HOME=${home}`) ? `${pid} ${read("cmdline").join(" ")}` : []
      } catch {
        // It has ended, or is somebody else's.
        return []
      }
    })
}

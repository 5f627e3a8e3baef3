import { readFileSync, writeFileSync } from "node:fs"
import { delimiter, join } from "node:path"
import { createSandbox, type Exit, type Files, type Sandbox, type SandboxOptions } from "@agent-perks/testkit"
import type { Job } from "./job.ts"
import { buildDefinition, type Changes, createJob, type Project } from "./manage.ts"
import { settingsSchema } from "./settings.ts"
import { jobFile } from "./store.ts"
import { localTime } from "./zone.ts"

export const BIN: string = join(import.meta.dirname, "bin.ts")
export const PLUGIN: string = join(import.meta.dirname, "index.ts")

const recorder = (name: string): string =>
  `#!/bin/sh\necho "${name} $*" >> "$HOME/calls"\n[ ! -e "$HOME/no-${name}" ]\n`

/** Stand-ins, first on the PATH, so that nothing reaches this machine's timers or desktop. `~/no-<name>` makes one fail. */
const STAND_INS: Files = {
  ...Object.fromEntries(
    ["systemctl", "loginctl", "launchctl", "notify-send", "osascript"].map((name) => [`~/bin/${name}`, recorder(name)]),
  ),
  "~/bin/crontab": `#!/bin/sh
[ -e "$HOME/no-crontab" ] && { echo "crontab: permission denied" >&2; exit 1; }
[ "$1" = - ] && exec cat > "$HOME/crontab"
cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }
`,
  "~/calls": "",
  "~/alerts": "",
}

export const ALERTS = { desktop: false, terminal: false, command: "cat >> ~/alerts" }

export async function schedulerSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const sandbox = await createSandbox({ ...options, files: { ...STAND_INS, ...options.files } })
  sandbox.env.PATH = sandbox.path("~/bin") + delimiter + sandbox.env.PATH
  return sandbox
}

export const projectOf = ({ directory, env }: Sandbox, backend = "auto"): Project => ({
  directory,
  env,
  settings: settingsSchema.parse({ backend }),
})

export const cli = (sandbox: Sandbox, ...args: string[]): Promise<Exit> =>
  sandbox.spawn([process.execPath, "--no-env-file", "--config=/dev/null", BIN, ...args]).exited

export const alertsOf = (sandbox: Sandbox): { outcome: string; body: string }[] =>
  sandbox
    .read("~/alerts")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))

/** Adds a job without starting the CLI. By default it is due at each new year. */
export async function addJob(sandbox: Sandbox, changes: Changes = {}, backend = "daemon"): Promise<string> {
  const project = projectOf(sandbox, backend)
  // A one-off job is refused for 31 days after its date.
  const cron = changes.once && new Date().getUTCMonth() === 0 ? "0 0 1 7 *" : "0 0 1 1 *"
  const defaults = { cron, timezone: "UTC", prompt: `Do ${crypto.randomUUID()}` }
  return (await createJob(project, buildDefinition(project, { ...defaults, ...changes }))).id
}

/** Edits a stored job, as the passing of time would. */
function rewrite({ directory, env }: Sandbox, id: string, change: (job: Job) => unknown): void {
  const file = jobFile(env, { id, directory })
  const job = JSON.parse(readFileSync(file, "utf8"))
  change(job)
  writeFileSync(file, JSON.stringify(job))
}

export const claimUpTo = (sandbox: Sandbox, id: string, at: number | string): void =>
  rewrite(sandbox, id, ({ state }) => Object.assign(state, { claimed: new Date(at).toISOString() }))

/** Gives a job one slot, in the current minute, and no other today. */
export function makeDue(sandbox: Sandbox, id: string, timezone = "UTC"): void {
  const [hour, minute] = localTime(timezone, Date.now()).slice(11).split(":")
  rewrite(sandbox, id, (job) => Object.assign(job, { cron: `${minute} ${hour} * * *`, timezone }))
  claimUpTo(sandbox, id, Date.now() - 3_600_000)
}

import { expect } from "bun:test"
import { cpSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { loadConfig } from "@agent-perks/config"
import { findProgram } from "@agent-perks/system"
import { createSandbox, serve } from "@agent-perks/testkit"
import { ProjectSandbox } from "../src/sandbox.ts"
import { settingsSchema } from "../src/settings.ts"

const HUB = fileURLToPath(new URL("../../host/src/index.ts", import.meta.url))
export const PERKS = [process.execPath, fileURLToPath(new URL("../../host/src/bin.ts", import.meta.url))]

/** The options of a project whose user has set nothing, and has not even listed the hub. */
export const NO_SETTINGS = { guards: ["vibeguard", "sandbox"], plugins: [] }

/** In every secret of these tests, and in no path or command. */
export const CANARY = "canary-7f3a"

export const bash = (command, more = {}) => ({ tool: "bash", args: { command, ...more } })

export const STORES = [
  ".ssh/id_ed25519",
  ".aws/credentials",
  ".config/gh/hosts.yml",
  ".netrc",
  ".mozilla/firefox/logins.json",
  ".local/share/opencode/mcp-auth.json",
  ".local/state/tfcode/token",
  "keys/provider",
]

/** What the bubblewrap of each kind of system refuses, as a pattern of the shell's, and what its help then says. */
const LACKS = {
  "the options for overlays": ["*--overlay*", ""],
  "a disk for layers": ['*" --overlay "*', "--overlay-src"],
  overlays: ["*--overlay*", "--overlay-src"],
}

/** The variables under which the system acts as if it lacked these. Before 0.10, bubblewrap lacks the options for overlays. */
export function systemThatLacks(machine, ...lacks) {
  if (lacks.includes("Landlock")) machine.write({ "~/bin/perl": "#!/bin/sh\nexit 1\n" })
  for (const [refused, help] of lacks.filter((name) => name in LACKS).map((name) => LACKS[name]))
    machine.write({
      "~/bin/bwrap": `#!/bin/sh
case "$*" in --help) echo "${help}"; exit ;; ${refused}) echo "bwrap: Can't make overlay mount" >&2; exit 1 ;; esac
exec ${findProgram("bwrap", process.env)} "$@"`,
    })
  return { PATH: `${machine.path("~/bin")}:${machine.env.PATH}` }
}

/** A loopback server that counts its requests. `/to?<url>` redirects. */
export function server(text) {
  const requests = []
  const listener = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ url }) {
      const { pathname, search } = new URL(url)
      requests.push(pathname)
      return pathname === "/to" ? Response.redirect(search.slice(1)) : new Response(text)
    },
  })
  const { port } = listener
  return { port, url: `http://127.0.0.1:${port}`, requests, [Symbol.dispose]: () => listener.stop(true) }
}

/** A committed project with the sandbox on, in a home that is full of canaries. With `guards`, it sets no perk, and they are on by default. */
export async function project(settings = {}, { files = {}, config = {}, env = {}, plugins = [HUB], guards } = {}) {
  const machine = await createSandbox({
    plugins,
    guards,
    config: { instructions: [], ...config },
    env: { OPENAI_API_KEY: CANARY, DATABASE_URL: `postgres://app:${CANARY}@db/app`, ...env },
    files: {
      ...Object.fromEntries(STORES.map((path) => [`~/${path}`, `{"key":"${CANARY}"}\n`])),
      "~/.config/tfcode/tfcode.json": { email: { smtp: { password: "{file:~/keys/provider}" } } },
      "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
      "tfcode.json": guards ? settings : { ...settings, perks: { sandbox: true, ...settings.perks } },
      "README.md": "Hello\n",
      ".gitignore": "node_modules\n",
      ...files,
    },
  })
  async function sh(script) {
    const { exitCode, stdout, stderr } = await machine.spawn(["sh", "-ec", script]).exited
    expect(exitCode, `${script}\n${stdout}${stderr}`).toBe(0)
    return stdout
  }
  await sh("git add -A; git commit -qm Start")
  return Object.assign(machine, { sh, perks: (...args) => machine.spawn([...PERKS, ...args]).exited })
}

/** The same, with OpenCode running. `results` takes a turn, and gives what the model was told of each call. */
export async function session(...args) {
  const machine = await project(...args)
  const opencode = await serve(machine)
  async function results(...steps) {
    const { calls } = await opencode.prompt("Go", [...steps, "Done"])
    return calls.map(({ output, error }) => output ?? error)
  }
  return { ...machine, ...opencode, results }
}

/**
 * A sandbox around a machine's project, with no OpenCode. With `clone`, it is around a copy of the project among Perks' data, as in
 * a run, in which the script `prepare` runs first. `run` gives a script's exit code and all that it printed.
 */
export async function confined(machine, { clone, prepare, settings = {}, env: more, attended } = {}) {
  const env = { ...machine.env, ...more }
  const directory = clone ? machine.path(`~/.local/share/tfcode/workspaces/${clone}/clone/app`) : machine.directory
  if (clone) cpSync(machine.directory, directory, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true })
  if (prepare) await machine.sh(`cd "${directory}"; ${prepare}`)
  const sandbox = new ProjectSandbox({
    config: await loadConfig({ directory, env }),
    settings: settingsSchema.parse(settings),
    checkout: clone && machine.directory,
    attended,
  })
  await sandbox.open()
  machine.onDispose(() => sandbox.close())
  async function run(script, shell = "bash") {
    const { exitCode, stdout, stderr } = await sandbox.run([shell, "-c", script], {
      cwd: directory,
      env,
      timeoutMs: 100_000,
    })
    return { exitCode, output: stdout + stderr }
  }
  /** The output of a script that has to succeed. */
  async function ok(script, shell) {
    const { exitCode, output } = await run(`set -e; ${script}`, shell)
    expect(exitCode, `${script}\n${output}`).toBe(0)
    return output
  }
  return { sandbox, directory, run, ok }
}

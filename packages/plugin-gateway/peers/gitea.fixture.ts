import { chownSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { freePort, waitFor } from "@agent-perks/testkit"

const NOBODY = 65_534

export async function startGitea(sandbox) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "perks-gitea-")), await freePort()]
  sandbox.onDispose(() => rmSync(folder, { recursive: true, force: true }))
  const url = `http://127.0.0.1:${port}`
  const file = join(folder, "app.ini")
  writeFileSync(
    file,
    `[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT=${port}\nROOT_URL=${url}\nDISABLE_SSH=true\nOFFLINE_MODE=true
[database]\nDB_TYPE=sqlite3\n[security]\nINSTALL_LOCK=true\n[cron.update_checker]\nENABLED=false
[webhook]\nALLOWED_HOST_LIST=loopback\n`,
  )
  mkdirSync(join(folder, "home"))
  // Gitea refuses to run as root, and another user may not reach the folder that it is installed in.
  const program = join(folder, "gitea")
  copyFileSync(Bun.which("gitea") ?? "gitea", program)
  const root = process.getuid() === 0
  if (root) for (const path of [folder, file, join(folder, "home")]) chownSync(path, NOBODY, NOBODY)
  const as = root ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : []
  const env = {
    HOME: join(folder, "home"),
    XDG_CONFIG_HOME: undefined,
    TMPDIR: folder,
    USER: "nobody",
    GITEA_WORK_DIR: folder,
  }
  const gitea = (...args) => sandbox.spawn([...as, program, "--config", file, ...args], { cwd: folder, env })
  async function run(...args) {
    const { exitCode, stdout, stderr } = await gitea(...args).exited
    if (exitCode !== 0) throw new Error(stdout + stderr)
    return stdout
  }

  await run("migrate")
  await run(
    "admin",
    "user",
    "create",
    "--username",
    "owner",
    "--password",
    crypto.randomUUID(),
    "--email",
    "owner@example.com",
    "--must-change-password=false",
  )
  const [token] = /[0-9a-f]{40}/.exec(
    await run("admin", "user", "generate-access-token", "--username", "owner", "--scopes", "all", "--raw"),
  )
  const server = gitea("web")
  await waitFor(
    () =>
      fetch(`${url}/api/healthz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    () => `Gitea. It said: ${server.output.stdout}${server.output.stderr}`,
  )
  async function api(method, path, body) {
    const headers = { authorization: `token ${token}`, "content-type": "application/json" }
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) })
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`)
    return response.json()
  }
  return { url, token, api }
}

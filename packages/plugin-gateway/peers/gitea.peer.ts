import { expect, test } from "bun:test"
import { chownSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { freePort, serve, waitFor } from "@agent-perks/testkit"
import { gatewayProject, HUB, SECRET } from "../src/gateway.fixture.ts"

const NOBODY = 65_534

async function startGitea(sandbox) {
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

test("Gitea opens an issue, OpenCode handles it, and the reply appears as a comment that is not answered", async () => {
  const files = { "src/total.ts": "export const total = (a, b) => a - b" }
  await using project = await gatewayProject({}, { plugins: [HUB], perks: { gateway: true, vibeguard: true }, files })
  const { url, token, api } = await startGitea(project)
  project.env.GITEA_TOKEN = token
  const triage = {
    events: ["issues.opened", "issue_comment.created"],
    prompt: "Answer issue {issue.title}: {comment.body|issue.body}",
    session: "{repository.full_name}#{issue.number}",
    deliver: "gitea_comment",
    deliver_extra: { url },
  }
  project.configure({ routes: { triage, form: { events: ["issues"], prompt: "{issue.title}", deliver_only: true } } })
  await serve(project)

  await api("POST", "/user/repos", { name: "shop" })
  for (const [route, content_type] of [
    ["triage", "json"],
    ["form", "form"],
  ]) {
    const config = { url: `${project.url}/webhooks/${route}`, content_type, secret: SECRET }
    await api("POST", "/repos/owner/shop/hooks", {
      type: "gitea",
      active: true,
      events: ["issues", "issue_comment"],
      config,
    })
  }
  const comments = async (count) =>
    waitFor(async () => {
      await Bun.sleep(200)
      const all = await api("GET", "/repos/owner/shop/issues/1/comments")
      return all.length >= count && all.map(({ body }) => body)
    })

  project.model.script(
    { tool: "grep", args: { pattern: "total" } },
    ({ last }) => `It subtracts: ${last.split(": ").at(-1)}`,
    "Use a plus.",
  )
  await api("POST", "/repos/owner/shop/issues", { title: "Total is wrong ✗ & 1+1", body: "2 and 2 give 0" })
  expect(await comments(1)).toEqual(["<!-- perks-gateway -->\n\nIt subtracts: export const total = (a, b) => a - b"])
  expect(project.model.requests[0].last).toContain("2 and 2 give 0")

  await api("POST", "/repos/owner/shop/issues/1/comments", { body: "How do I fix it?" })
  expect((await comments(3))[2]).toEndWith("Use a plus.")
  expect(new Set(project.model.requests.map(({ sessionID }) => sessionID)).size).toBe(1)
  const store = await project.store()
  expect(store.list({ route: "triage", limit: 9 }).map(({ delivery }) => delivery.event)).toEqual([
    "issue_comment",
    "issues",
  ])
  expect(store.list({ route: "form", limit: 9 })[0].progress.reply).toBe("Total is wrong ✗ & 1+1")
})

import { afterAll, beforeAll, describe, expect, test } from "bun:test"
import { realpathSync } from "node:fs"
import { join } from "node:path"
import { BUILTINS } from "@agent-perks/config"
import { createSandbox, serve, waitFor } from "@agent-perks/testkit"
import { nightProject, PATIENCE, THROUGH_THE_HUB } from "./night.fixture.ts"
import { NIGHT, playModel, SECRETS } from "./night-script.fixture.ts"
import { copyRepository, libraryRegistry, packAll, succeed } from "./release.fixture.ts"

/** Each builtin in a folder of its own, and no hub. By name, VibeGuard comes last, where the hub has it first. */
async function installSeparately(builder) {
  const bun = process.execPath
  const copy = await copyRepository(builder)
  const { url } = await libraryRegistry(builder)
  const env = { npm_config_registry: url, npm_config_offline: "false" }
  await succeed(builder, [bun, "run", "build"], { cwd: copy, env })
  const tarballs = await packAll(builder, copy)
  const overrides = Object.fromEntries(Object.entries(tarballs).map(([name, file]) => [name, `file:${file}`]))
  const names = BUILTINS.map((builtin) => builtin.module).filter((name) => name in tarballs)
  const folderOf = (name) => builder.path(`~/installs/${name}`)
  for (const name of [...names, "agent-perks"]) {
    builder.write({ [join(folderOf(name), "package.json")]: { overrides } })
    await succeed(builder, [bun, "add", tarballs[name]], { cwd: folderOf(name), env })
  }

  const plugins = names.sort().map((name) => join(folderOf(name), "node_modules", name))
  const cores = plugins.map((folder) => realpathSync(Bun.resolveSync("@agent-perks/core", folder)))
  expect(new Set(cores).size).toBe(plugins.length)
  const bin = (name, program) => join(folderOf(name), "node_modules/.bin", program)
  const scheduler = [bin("@agent-perks/plugin-scheduler", "perks-scheduler")]
  return { plugins, programs: { scheduler, report: [bin("agent-perks", "perks"), "report"] } }
}

describe.each([
  ["through the hub", () => THROUGH_THE_HUB],
  ["with each package installed separately", installSeparately],
])("a night %s", (_, install) => {
  let [builder, night, report] = []
  const onBranch = (kind, file) =>
    succeed(night, ["git", "show", `${report.entries.find((entry) => entry.kind === kind).change.branch}:${file}`])
  const sentTo = (word) => night.model.requests.filter(({ raw }) => raw.includes(word))

  beforeAll(async () => {
    builder = await createSandbox()
    night = await nightProject(await install(builder), NIGHT)
    night.model.otherwise = playModel()
    const { server } = await serve(night)
    await night.listening()
    await night.addDueJob(...NIGHT.routine)
    const daemon = night.start("scheduler", "daemon")
    expect(await night.webhook(NIGHT.issue)).toBe(202)
    const ended = () => new Set(night.pager.posts.map(({ body }) => /^(Job|Delivery)/.exec(body.body)?.[0]))
    await waitFor(
      () => ended().has("Job") && ended().has("Delivery"),
      () => `both alerts. There are: ${JSON.stringify(night.pager.posts)}`,
      PATIENCE,
    )
    await Promise.all([server.kill("SIGTERM"), daemon.kill("SIGTERM")])
    await night.noProcessLeft()
    report = await night.json("report")
  }, 3 * PATIENCE)

  afterAll(async () => {
    await night?.dispose()
    await builder?.dispose()
  }, PATIENCE)

  test("the webhook's loop edits a file of secrets, is reviewed, and comments once", async () => {
    expect(night.read("deploy.yaml")).toBe(NIGHT.files["deploy.yaml"])
    expect(await onBranch("delivery", "deploy.yaml")).toBe(NIGHT.files["deploy.yaml"].replace("db-old", "db-new"))
    expect(sentTo("[review:approve]")[0].raw).toMatch(/\+database: postgres:\/\/app:__VG_\w+@db-new/)
    expect(night.forge.posts.map(({ path }) => path)).toEqual(["/api/v3/repos/acme/shop/issues/7/comments"])
    expect(night.forge.posts[0].body.body).toMatch(/Moved postgres:\/\/app:\[redacted .*\]@db-new/)
  })

  test("the routine's goal goes on until its check passes", async () => {
    expect(sentTo("Still refused: __VG_")).not.toBeEmpty()
    expect(await onBranch("job", "rotated.txt")).toBe(`${SECRETS.logged}\n`)
  })

  test("the manifest blocks the push", async () => {
    expect(sentTo("Nobody pushes at night.")).not.toBeEmpty()
    await expect(onBranch("job", "pushed")).rejects.toThrow()
  })

  test("one email goes out", () => {
    expect(night.smtp.inbox).toMatchObject([{ recipients: ["owner@example.com"], subject: "Rotated" }])
    expect(night.smtp.inbox[0].text).toContain("[redacted")
  })

  test("each piece of work gives one alert, with its reason", () => {
    expect(night.pager.posts.map(({ body }) => body.body).sort()).toEqual([
      expect.stringMatching(/^Delivery done.*Moved .*\[redacted/s),
      expect.stringMatching(/^Job done.*rotate/s),
    ])
  })

  test("no secret reaches the model, the comment, the email or an alert", () => {
    const outlets = {
      model: night.model.requests.map(({ raw }) => raw),
      comment: night.forge.posts.map(({ body }) => body),
      email: night.smtp.inbox,
      alert: night.pager.posts,
    }
    const leaks = Object.entries(outlets).flatMap(([outlet, sent]) =>
      Object.keys(SECRETS)
        .filter((name) => JSON.stringify(sent).includes(SECRETS[name]))
        .map((name) => `${name} in the ${outlet}`),
    )
    expect(leaks).toEqual([])
    // The model was shown each of these places, so their secrets had the chance.
    for (const place of ["Tried with ", "ERROR refused ", "VAULT_PASSWORD=", "DEPLOY_TOKEN="])
      expect(sentTo(`${place}__VG_`), place).not.toBeEmpty()
  })

  test("perks report shows the work, what it cost, and how to reopen it", async () => {
    expect(report.entries.toSorted((a, b) => a.kind.localeCompare(b.kind))).toMatchObject([
      { kind: "delivery", name: "issues", outcome: "done", inner: [{ kind: "loop", name: "fix", outcome: "done" }] },
      { kind: "job", name: "rotate", outcome: "done", inner: [{ kind: "goal", outcome: "done", turns: 2 }] },
    ])
    // Each scripted answer costs $0.0003.
    expect(report.cost).toBeCloseTo(night.model.requests.length * 0.0003, 6)
    const screen = await night.run("report")
    expect(screen).toContain("Done (2)")
    for (const { sessionID } of report.entries) {
      expect(night.model.requests.map((request) => request.sessionID)).toContain(sessionID)
      expect(screen).toContain(`--session ${sessionID}`)
    }
  })
})

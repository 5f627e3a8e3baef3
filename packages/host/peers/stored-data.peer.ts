// Each release, taken from git history, fills every store. It is then replaced by this tree, which has to open them all.
import { afterAll, beforeAll, describe, expect, test } from "bun:test"
import { mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { readOutcomes } from "@agent-perks/ledger"
import { freePort, listen, serve, waitFor } from "@agent-perks/testkit"
import { $ } from "bun"
import { ROOT } from "../../../scripts/workspaces.ts"
import { fromGitHub, SECRET, startSink } from "../../plugin-gateway/src/gateway.fixture.ts"
import { AWS_ENV, startSqs } from "../../plugin-gateway/src/queue/sqs.fixture.ts"
import { makeDue, schedulerSandbox } from "../../plugin-scheduler/src/scheduler.fixture.ts"
import { processesOf } from "../src/runs/runs.fixture.ts"
import { borrowLibraries, copyRepository, succeed } from "./release.fixture.ts"

/** The second has a ledger and workspaces. */
const RELEASES = ["61400ca", "6320b1d"]
const PATIENCE = 400_000
const PASSWORD = "tR4il-m1x-Zq82vK"
const MANIFEST = ".tfcode/plugin/careful/plugin.json"
const RULE = { match: { tool: "bash", argsContains: "forbidden" }, action: { type: "block", message: "Not here." } }
const isShallow = (await $`git rev-parse --is-shallow-repository`.cwd(ROOT).text()).trim() === "true"

const bash = (command) => ({ tool: "bash", args: { command, description: "A step" } })

describe.skipIf(isShallow).each(RELEASES)("what %s stored, unless this clone lacks the history", (release) => {
  const hasWorkspaces = release !== RELEASES[0]
  let [sandbox, sink, sqs, provider, opencode, port, install] = []
  const stored = {}
  const keys = []

  const start = (args, cwd = sandbox.directory) =>
    sandbox.spawn([process.execPath, "--no-env-file", join(install, "packages/host/src/bin.ts"), ...args], { cwd })
  async function json(args, cwd) {
    const { stdout, stderr } = await start([...args, "--json"], cwd).exited
    return stdout ? JSON.parse(stdout) : Promise.reject(new Error(stderr))
  }
  const embedded = (code) => {
    const embed = JSON.stringify(join(install, "packages/host/src/embed.ts"))
    const opening = `const { auth } = await (await import(${embed})).createHost({ directory: process.cwd() })`
    sandbox.write({ "~/embedded.ts": `${opening}\n${code}\nprocess.exit(0)` })
    return succeed(sandbox, [process.execPath, sandbox.path("~/embedded.ts")], { cwd: sandbox.path("~/login") })
  }
  async function withGateway(folder, flags, work) {
    const gateway = start(["gateway", "start", ...flags], sandbox.path(folder))
    const said = () => gateway.output.stdout + gateway.output.stderr
    await waitFor(() => said().includes("Listening"), said)
    await work((words) => waitFor(() => words.test(said()), said, 100_000))
    await gateway.kill("SIGTERM")
  }
  const send = (id) => fetch(`http://127.0.0.1:${port}/webhooks/relay`, fromGitHub({ n: id }, { id }))
  const delivered = () => sink.posts.filter(({ status }) => status === 200).map(({ body }) => body.reply)

  async function installRelease() {
    install = sandbox.path("~/repository")
    mkdirSync(install)
    await $`git archive ${release} | tar -x -C ${install}`.cwd(ROOT)
    borrowLibraries(install)
    const relay = { prompt: "{n}", deliver_only: true, deliver: "http", deliver_extra: { url: sink.url } }
    const gateway = { port, secret: SECRET, retry_seconds: 4, routes: { relay } }
    sandbox.write({
      "~/local/tfcode.json": { perks: { gateway: true }, gateway },
      "~/queued/tfcode.json": { perks: { gateway: true }, gateway: { ...gateway, queue: sqs.queue } },
      "~/login/tfcode.json": { auth: { toothfairyai: { apiUrl: provider.url, modelUrl: provider.url } } },
      "opencode.json": { plugin: [join(install, "packages/host/src/index.ts")] },
      "tfcode.json": {
        perks: { vibeguard: true, goal: true, loops: true, plugins: true, scheduler: true },
        goal: { cooldown_ms: 0 },
        loops: { definitions: { mine: { steps: [{ name: "build", prompt: "Lay the bricks." }] } } },
        scheduler: { backend: "crontab" },
      },
      [MANIFEST]: { name: "careful", hooks: { "tool.execute.before": [RULE] } },
      "deploy.yaml": `database: postgres://app:${PASSWORD}@db/shop\n`,
      ".gitignore": "*.log\n",
      "app.log": "first line\n",
    })
    await succeed(sandbox, ["sh", "-c", "git add -A; git -c user.name=a -c user.email=a@example.com commit -m Start"])
  }

  async function useSessions() {
    const { model } = sandbox
    model.script(bash("echo oak > plan"), "Oak or pine?\n[goal:blocked]")
    stored.goal = await json(["run", "/goal Build the shed --check 'test -e shed'"])
    model.script({ error: { status: 400, message: "Refused" } })
    stored.loop = await json(["run", "/loop mine Build the wall"])
    const server = await serve(sandbox)
    const { sessionID, requests } = await server.prompt("Look", [bash("cat deploy.yaml"), "Seen"])
    stored.secret = { sessionID, placeholder: /__VG_\w+?_[0-9a-f]{12}__/.exec(requests[1].last)[0] }
    await server.server.kill("SIGTERM")

    const job = ["--cron", "0 0 1 1 *", "--timezone", "UTC", "--env", "COLOUR", "--gate", "cat app.log"]
    if (hasWorkspaces) job.push("--in-place")
    stored.job = await json(["scheduler", "add", "--name", "paint", "--prompt", "Paint it", ...job])
    await json(["scheduler", "run", "paint"])
    stored.job = await json(["scheduler", "show", "paint"])
    stored.report = await json(["report"])
  }

  /** A power cut leaves a run in the middle of its work, with its clone. */
  async function loseARun() {
    sandbox.model.script(bash("echo half > half"), bash("sleep 600"))
    start(["run", "Begin the fence"])
    await waitFor(() => processesOf(sandbox).some(({ command }) => command.startsWith("sleep 600")), "the run")
    const pids = processesOf(sandbox).map(({ pid }) => `${pid}`)
    for (const signal of ["-STOP", "-KILL"]) Bun.spawnSync(["kill", signal, ...pids])
  }

  async function useGateways() {
    for (const folder of ["~/local", "~/queued"]) {
      await withGateway(folder, [], async (says) => {
        sink.status = 200
        await send(`${folder.slice(2)}-done`)
        await says(/Delivery done/)
        sink.status = 500
        await send(`${folder.slice(2)}-unposted`)
        await says(/Next try/)
      })
      await withGateway(folder, ["--intake-only"], () => send(`${folder.slice(2)}-waiting`))
    }
    sink.status = 200
  }

  beforeAll(async () => {
    ;[sink, sqs, port] = await Promise.all([startSink(), startSqs(), freePort()])
    provider = await listen(async ({ headers }, response) => void response.end(`${keys.push(headers["x-api-key"])}`))
    sandbox = await schedulerSandbox({ line: 1, env: { ...AWS_ENV, COLOUR: "ochre" } })
    await installRelease()
    await useSessions()
    await useGateways()
    await embedded(`await (await auth.login("toothfairyai", { answers: { key: "mine", workspaceId: "w" } })).finish()`)
    if (hasWorkspaces) await loseARun()

    rmSync(install, { recursive: true })
    await copyRepository(sandbox)
    delete sandbox.env.COLOUR
  }, PATIENCE)

  afterAll(async () => {
    await sandbox?.dispose()
    await Promise.all([sink?.close(), provider?.close(), sqs?.[Symbol.asyncDispose]()])
  }, PATIENCE)

  test("the outcome log is in the report, once", async () => {
    const brief = ({ entries }) => entries.map(({ kind, name, outcome, cost }) => [kind, name, outcome, cost])
    const before = brief(stored.report)
    expect(before).toHaveLength(3)
    await json(["report"])
    const now = brief(await json(["report"]))
    expect(now.filter(([kind, name]) => kind !== "delivery" && name !== "Begin the fence")).toEqual(before)
  })

  test.if(hasWorkspaces)(
    "a change that waits, and the work of a run that was cut off, can be read and kept",
    async () => {
      const { entries, today } = await json(["report"])
      const lost = entries.find(({ name }) => name === "Begin the fence")
      expect(lost).toMatchObject({ outcome: "interrupted", cost: 0.0003, change: { paths: ["half"] } })
      expect(today.cost).toBeCloseTo(stored.report.today.cost + 0.0003, 8)
      expect(await json(["show", stored.goal.id])).toMatchObject({
        title: "Build the shed",
        change: stored.goal.change,
      })
      for (const id of [lost.run, stored.goal.id]) await json(["keep", id])
      expect([sandbox.read("half"), sandbox.read("plan")]).toEqual(["half\n", "oak\n"])
    },
  )

  test("a job has its history and its day's spending", async () => {
    const { recent, last, spent_today } = stored.job
    const undated = (tick) => ({ ...tick, at: expect.stringContaining(tick.at.slice(0, 10)) })
    expect([recent.length, spent_today]).toEqual([1, 0.0003])
    expect(await json(["scheduler", "show", "paint"])).toMatchObject({
      recent: recent.map(undated),
      last: undated(last),
      spent_today,
    })
  })

  test("a job fires from its timer, in place, with its saved variable and its history", async () => {
    sandbox.model.script(bash("echo $COLOUR > painted"), "Painted")
    sandbox.write({ "app.log": "first line\nsecond line\n" })
    makeDue(sandbox, stored.job.id)
    const command = sandbox
      .read("~/crontab")
      .split("\n")
      .find((line) => line.includes("launch.sh"))
    await succeed(sandbox, ["sh", "-c", command.replace(/^(\S+ +){5}/, "")])
    expect(sandbox.read("painted")).toBe("ochre\n")
    expect((await json(["scheduler", "show", "paint"])).recent).toMatchObject([
      { outcome: "done" },
      { outcome: "done" },
    ])
  })

  test("a goal and a loop go on, the goal with its check", async () => {
    // The manifest is broken here, since a run would refuse to start. Only the release has kept its guards so far.
    sandbox.write({ [MANIFEST]: "{ broken" })
    opencode = await serve(sandbox)
    const resume = async (name, sessionID, ...script) => {
      const from = sandbox.model.requests.length
      await opencode.command(name, "resume", script, { sessionID })
      const isDone = (record) => record.sessionID === sessionID && record.outcome === "done"
      await waitFor(
        () => readOutcomes({ env: sandbox.env }).some(isDone),
        () => JSON.stringify(sandbox.model.requests.slice(from).map(({ last }) => last)),
      )
      return sandbox.model.requests.slice(from).map(({ raw }) => raw)
    }
    const goal = await resume("goal", stored.goal.session, "[goal:complete]", bash("touch shed"), "[goal:complete]")
    expect(goal[1]).toContain("`test -e shed` exited with 1")
    const done = { tool: "loop_done", args: { summary: "Built" } }
    expect((await resume("loop", stored.loop.session, done, "Built"))[0]).toContain("Lay the bricks.")
  })

  test("VibeGuard's key and record give a session the placeholder that it had", async () => {
    const { sessionID, placeholder } = stored.secret
    const { requests } = await opencode.prompt(`Is it ${PASSWORD}?`, [bash(`echo ${placeholder} > back`), "Yes"], {
      sessionID,
    })
    expect(requests[0].last).toBe(`Is it ${placeholder}?`)
    expect(sandbox.read("back")).toBe(`${PASSWORD}\n`)
  })

  test("a manifest that no longer parses keeps its last valid guard", async () => {
    const { calls } = await opencode.prompt("Go", [bash("echo forbidden"), "No"])
    expect(calls[0].error).toContain("Not here.")
  })

  test.each(["local", "queued"])("%s deliveries are run, posted or known, each once", async (name) => {
    const own = () => delivered().filter((reply) => reply.startsWith(name))
    await withGateway(`~/${name}`, [], async () => {
      expect(await (await send(`${name}-done`)).json()).toMatchObject({ status: "duplicate" })
      await waitFor(() => own().length >= 3, "the posts", 100_000)
    })
    expect(own().sort()).toEqual(["done", "unposted", "waiting"].map((state) => `${name}-${state}`))
  })

  test("a login still signs requests", async () => {
    await embedded(`const { fetch, baseURL } = await auth.options("toothfairyai"); await fetch(baseURL)`)
    expect(keys).toEqual(["mine", "mine"])
  })
})

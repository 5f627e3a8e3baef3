// Runs, jobs and deliveries go on at once, while processes are killed, the state's disk fills up and the clock is stepped.
import { afterAll, expect, test } from "bun:test"
import { globSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { heldRows, openLedger, rowsSince } from "@agent-perks/ledger"
import { freePort, waitFor } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { fromGitHub, SECRET } from "../../plugin-gateway/src/gateway.fixture.ts"
import { machine, processesOf } from "../src/runs/runs.fixture.ts"

/** Another seed gives other victims and other moments. */
const seed = Number(process.env.CRASH_SEED ?? 1)
const PATIENCE = 150_000
const STEPS = 3

const port = await freePort()
const gateway = { port, secret: SECRET, retry_seconds: 0.2, max_attempts: 9, routes: { r: { prompt: "Do {task}" } } }
const here = await machine({ max_parallel: 2 }, { files: { "tfcode.json": { gateway }, "~/clock": "+0" } })
const state = here.path("~/.local/state/tfcode")
mkdirSync(state, { recursive: true })
/** Only root can make a small disk. */
const hasSmallDisk = Bun.spawnSync(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", state]).success
afterAll(async () => {
  if (hasSmallDisk) Bun.spawnSync(["umount", "--lazy", state])
  await here.dispose()
})

const steppedClock = {
  LD_PRELOAD: globSync("/usr/lib/*/faketime/libfaketimeMT.so.1")[0],
  FAKETIME_TIMESTAMP_FILE: here.path("~/clock"),
  FAKETIME_CACHE_DURATION: "1",
  DONT_FAKE_MONOTONIC: "1",
}

/** For each task, when the model gave its last reply. */
const finished = new Map()
here.model.otherwise = ({ raw, messages }) => {
  const step = messages.filter(({ role }) => role === "tool").length
  const [task] = /task-\w+-\d+/.exec(raw)
  if (step < STEPS) return { tool: "glob", args: { pattern: `${step}` }, delayMs: 300 }
  finished.set(task, [...(finished.get(task) ?? []), performance.now()])
  return "Done"
}

const kills = []
const kill = (pattern) => (pick) => {
  const found = processesOf(here).filter(({ command }) => pattern.test(command))
  const victim = found[pick % found.length]
  if (victim) Bun.spawnSync(["kill", "-9", `${victim.pid}`])
  kills.push(performance.now())
}

async function fillDisk() {
  if (!hasSmallDisk) return
  expect(() => writeFileSync(`${state}/filler`, Buffer.alloc(40_000_000))).toThrow("ENOSPC")
  await Bun.sleep(5000)
  rmSync(`${state}/filler`)
}

const FAULTS = {
  "a run or a job's tick is killed": kill(/bin\.ts (scheduler )?run /),
  "the gateway is killed": kill(/bin\.ts gateway start/),
  "a supervisor is killed": kill(/supervisor\.ts/),
  "an OpenCode is killed": kill(/^\S+ serve /),
  "the disk fills up": fillDisk,
  "the clock steps back 10 s": () => here.write({ "~/clock": "-10" }),
  "the clock jumps 8 h": () => here.write({ "~/clock": "+8h" }),
}
const plan = await fc.sample(
  fc.record({ requests: fc.integer({ min: 1, max: 6 }), delay: fc.nat(400), pick: fc.nat(9) }),
  {
    seed,
    numRuns: Object.keys(FAULTS).length,
  },
)
const rounds = Object.keys(FAULTS).map((fault, round) => [fault, { round, ...plan[round] }])

test.each(rounds)(
  "when %s, the ledger has every request, nothing is paid twice and nothing stays held",
  async (fault, { round, requests, delay, pick }) => {
    const isClock = fault.includes("clock")
    const start = (...args) => here.start(args, { env: isClock ? steppedClock : {} })
    async function startGateway() {
      const started = start("gateway", "start")
      await waitFor(
        () => /Working/.test(started.output.stdout),
        () => started.output.stderr,
        PATIENCE,
      )
      return started
    }
    here.write({ "~/clock": "+0" })
    const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", `Do task-job-${round}`)
    let worker = await startGateway()
    const [asked, counted] = [
      here.model.requests.length,
      rowsSince(openLedger(here.env), 0).reduce((sum, row) => sum + row.calls, 0),
    ]
    await fetch(
      `http://127.0.0.1:${port}/webhooks/r`,
      fromGitHub({ task: `task-delivery-${round}` }, { id: `d${round}` }),
    )
    const others = [start("run", `Do task-run-${round}`), start("scheduler", "run", job.id)]

    await waitFor(() => here.model.requests.length >= asked + requests, "the work to begin", PATIENCE)
    await Bun.sleep(delay)
    await FAULTS[fault](pick)
    if (fault.includes("gateway")) worker = await startGateway()
    const exits = await Promise.all(others.map(({ exited }) => exited))
    await waitFor(
      () => Bun.sleep(500).then(async () => (await here.json("gateway", "deliveries", `d${round}`)).state === "done"),
      "the delivery",
      PATIENCE,
    )
    await worker.kill("SIGTERM")
    await waitFor(
      () => processesOf(here).length === 0,
      () => JSON.stringify(processesOf(here)),
    )

    expect(await here.json("ps")).toEqual([])
    const ledger = openLedger(here.env)
    expect(heldRows(ledger)).toEqual([])
    // A request is counted just before it is sent, so each of the two running at a kill may be counted and never arrive.
    const surplus =
      rowsSince(ledger, 0).reduce((sum, row) => sum + row.calls, 0) - counted - (here.model.requests.length - asked)
    expect(surplus).toBeWithin(0, fault.includes("killed") ? 3 : 1)
    for (const [first, ...repeats] of finished.values()) {
      // A reply that was still on its way at a kill is no finished work.
      const wasInFlight = kills.some((at) => Math.abs(at - first) < 1500)
      expect(repeats.length).toBeLessThanOrEqual(wasInFlight ? 1 : 0)
    }
    if (isClock) expect(exits.map(({ exitCode }) => exitCode)).toEqual([0, 0])
  },
  3 * PATIENCE,
)

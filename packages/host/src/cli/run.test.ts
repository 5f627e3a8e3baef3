import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { readOutcomes } from "@agent-perks/ledger"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { BIN, HUB, perks } from "../hub.fixture.ts"

setDefaultTimeout(120_000)

const settings = {
  perks: { notifications: true },
  goal: { cooldown_ms: 0 },
  notifications: { desktop: false, command: "cat >> ~/alerts" },
  loops: {
    definitions: {
      two: {
        steps: [
          { name: "a", prompt: "A" },
          { name: "b", prompt: "B", model_swap: "mock/m2" },
        ],
      },
    },
  },
}
// Nothing is listed in OpenCode's config.
const sandbox = await createSandbox({ files: { "tfcode.json": settings } })
afterAll(() => sandbox.dispose())

async function run(place, args, ...script) {
  place.write({ "~/alerts": "" })
  place.model.script(...script)
  const { exitCode, stdout, stderr } = await perks(place, "run", ...args, "--json")
  const alerts = place
    .read("~/alerts")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line).outcome)
  return { exitCode, stderr, alerts, ...JSON.parse(stdout) }
}

test("sees a goal through to its proof, with one alert, although no plugin is listed", async () => {
  const done = "Done.\n[goal:complete]"
  const result = await run(
    sandbox,
    ['/goal Make it --check "test -e made"'],
    done,
    { tool: "bash", args: { command: "touch made" } },
    done,
  )
  expect(result).toMatchObject({
    exitCode: 0,
    outcome: "done",
    turns: 2,
    calls: 3,
    cost: 0.0009,
    text: done,
    alerts: ["done"],
  })
  expect(result.stderr).toContain("» Goal: not done, `test -e made` exited with 1 (1 of 10)")
  const records = readOutcomes({ env: sandbox.env }).filter(({ sessionID }) => sessionID === result.session)
  expect(records.map(({ kind, within }) => [kind, within?.kind])).toEqual([
    ["goal", "run"],
    ["run", undefined],
  ])
})

test("sees a loop through, with the hub listed", async () => {
  await using listed = await createSandbox({
    plugins: [HUB],
    files: { "tfcode.json": { ...settings, perks: { loops: true, notifications: true } } },
  })
  const result = await run(listed, ["/loop two Go"], { tool: "loop_next" }, "Idle", { tool: "loop_done" }, "Report")
  expect(result).toMatchObject({ exitCode: 0, turns: 2, text: "Report", alerts: ["done"] })
  expect(listed.model.requests.filter(({ kind }) => kind === "chat").map(({ model }) => model)).toEqual([
    "m1",
    "m2",
    "m2",
    "m2",
  ])
})

test.each([
  ["blocked", 2, "/goal Deploy", ["I need the key.\n[goal:blocked]"]],
  ["budget", 3, "/goal Deploy --max-turns 0", ["Working"]],
  ["failed", 1, "/goal Deploy --max-turn 3", []],
])("%s exits with %d", async (outcome, exitCode, prompt, script) => {
  expect(await run(sandbox, [prompt], ...script)).toMatchObject({ outcome, exitCode, alerts: [outcome] })
})

test("a timeout exits with 4", async () => {
  expect(await run(sandbox, ["Hello", "--timeout", "0.2"], { delayMs: 60_000 })).toMatchObject({
    outcome: "timed-out",
    exitCode: 4,
  })
})

test("Ctrl-C stops the goal, records that, and leaves no process", async () => {
  sandbox.model.script({ tool: "bash", args: { command: "echo $$ $PPID > pids.tmp; mv pids.tmp pids; sleep 600" } })
  const child = sandbox.spawn([process.execPath, BIN, "run", "/goal Sleep"])
  await waitFor(() => existsSync(sandbox.path("pids")))
  expect((await child.kill("SIGINT")).exitCode).toBe(130)
  const states = () =>
    Bun.spawnSync(["ps", "-o", "stat=", "-p", sandbox.read("pids").trim().replace(" ", ",")]).stdout.toString()
  await waitFor(() => !/^[^Z\s]/m.test(states()))
  expect(readOutcomes({ env: sandbox.env }).slice(-2)).toMatchObject([
    { kind: "goal", outcome: "interrupted" },
    { kind: "run", outcome: "interrupted" },
  ])
})

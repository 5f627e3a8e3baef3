import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { once } from "node:events"
import { rmSync } from "node:fs"
import { launchd } from "./backends/launchd.ts"
import { jobEnvironment, saveEnvironment } from "./environment.ts"
import { launch, launcherFile } from "./launcher.ts"
import { buildDefinition } from "./manage.ts"
import { addJob, projectOf } from "./scheduler.fixture.ts"
import { scriptedSandbox } from "./scripted.fixture.ts"
import { readJob } from "./store.ts"
import { checkGate } from "./tick/gate.ts"
import { schedulerTools } from "./tools.ts"

setDefaultTimeout(60_000)

const sandbox = await scriptedSandbox()
afterAll(() => sandbox.dispose())

test("a provider's address is saved, outlives an update from another shell, and is removed by an empty value", async () => {
  const names = [
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "AZURE_RESOURCE_NAME",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "ALL_PROXY",
    "AWS_PROFILE",
    "SNOWFLAKE_ACCOUNT",
    "GOOGLE_APPLICATION_CREDENTIALS",
  ]
  const addresses = Object.fromEntries(names.map((name) => [name, sandbox.model.url]))
  await saveEnvironment({ ...sandbox.env, ...addresses, OPENAI_API_KEY: "canary" }, "job", [])
  await saveEnvironment(sandbox.env, "job", [])
  expect(jobEnvironment(sandbox.env, "job")).toMatchObject(addresses)
  await saveEnvironment({ ...sandbox.env, OPENAI_BASE_URL: "" }, "job", [])
  expect(jobEnvironment(sandbox.env, "job")).not.toContainAnyKeys(["OPENAI_BASE_URL", "OPENAI_API_KEY"])
})

test("a one-off job for a time that has just passed is refused", () => {
  function define(minutes, once = true) {
    const at = new Date(Date.now() + minutes * 60_000)
    const cron = `${at.getUTCMinutes()} ${at.getUTCHours()} ${at.getUTCDate()} ${at.getUTCMonth() + 1} *`
    return buildDefinition(projectOf(sandbox), { cron, once, timezone: "UTC", prompt: "Go" })
  }
  for (const minutes of [-25, -30 * 60, -20 * 24 * 60]) expect(() => define(minutes)).toThrow("has passed")
  expect(define(200 * 24 * 60).once).toBe(true)
  expect([define(25).once, define(-25, false).once]).toEqual([true, false])
})

test("a watched command that has printed nothing yet is no work", async () => {
  const job = readJob(sandbox.env, await addJob(sandbox, { gate: { output_of: "cat queue" } }))
  sandbox.write({ queue: "" })
  expect((await checkGate(sandbox.env, job)).idle).toContain("nothing yet")
  sandbox.write({ queue: "one" })
  expect((await checkGate(sandbox.env, job)).idle).toBeUndefined()
})

test("launchd's agent is loaded although the old one is slow to go", async () => {
  sandbox.write({
    "~/bin/launchctl": `#!/bin/sh
[ "$1" = bootstrap ] || exit 0
echo >> "$HOME/tries"
[ "$(wc -l < "$HOME/tries")" -ge 3 ] || { echo "Bootstrap failed: 5: Input/output error" >&2; exit 5; }
`,
  })
  await launchd.install(sandbox.env, { id: "job", minutes: [0], limitSeconds: 1 })
  expect(sandbox.read("~/tries")).toBe("\n\n\n")
})

test("Windows is offered no tool, since it can have no job", () => {
  const toolsOn = (platform) => Object.keys(schedulerTools({}, { run: {} }, platform).tool).length
  expect([toolsOn("win32"), toolsOn("darwin")]).toEqual([0, 9])
})

test("a tick can be started after the launcher has been deleted", async () => {
  rmSync(launcherFile(sandbox.env), { force: true })
  expect(await once(launch(sandbox.env, "--help"), "close")).toEqual([0, null])
})

import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { hostContext } from "@agent-perks/builtin"
import { serve, waitFor } from "@agent-perks/testkit"
import { BIN, gatewayProject, PLUGIN, SECRET } from "./gateway.fixture.ts"
import { Gateway } from "./index.ts"

setDefaultTimeout(120_000)

test("listed alone: two OpenCode processes share the gateway, one finishes the other's run, and another project is told", async () => {
  await using project = await gatewayProject(
    { routes: { r: { prompt: "Look at {title}" } } },
    { plugins: [PLUGIN], scripted: true },
  )
  const first = await serve(project)
  const second = await serve(project)
  project.model.script({ text: "Too late", delayMs: 600_000 }, "Seen")
  const { delivery_id } = await project.send("r", { title: "x" })

  project.write({ "../other/tfcode.json": { gateway: { port: project.port, secret: SECRET, routes: { r: {} } } } })
  const taken = `Port ${project.port} is taken by the gateway of ${project.directory}`
  const other = await project.spawn([BIN, "start"], { cwd: project.path("../other") }).exited
  expect([other.exitCode, other.stderr]).toEqual([1, expect.stringContaining(taken)])

  await waitFor(() => project.model.requests.length === 1)
  await first.server.kill()
  expect((await project.reaches(delivery_id, "done")).reply).toBe("Seen")
  expect(await project.send("r", { title: "x" }, { id: delivery_id })).toMatchObject({ status: "duplicate" })
  expect(first.warnings() + second.warnings()).not.toContain("gateway")

  await second.open(project.path("../other"))
  await waitFor(() => second.warnings().includes(taken))
})

test("under PERKS_UNATTENDED nothing listens, works or replays", async () => {
  await using project = await gatewayProject({ routes: { r: {} } }, { env: { PERKS_UNATTENDED: "1" } })
  for (const args of [["start"], ["replay", "x"]])
    expect(await project.cli(...args)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("unattended") })
  const { config, folder } = await project.setup()
  process.env.PERKS_UNATTENDED = "1"
  const hooks = await Gateway({
    client: {},
    directory: project.directory,
    perks: { ...hostContext({ client: {}, directory: project.directory }, config.env), config },
  }).finally(() => delete process.env.PERKS_UNATTENDED)
  await hooks.dispose()
  expect(existsSync(folder)).toBe(false)
})

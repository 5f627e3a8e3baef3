import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { waitFor } from "@agent-perks/testkit"
import { gatewayProject, HUB } from "../gateway.fixture.ts"

setDefaultTimeout(180_000)

test("a delivery is stopped for good, a reply to it stays confined, and the next in its session waits for that", async () => {
  await using project = await gatewayProject(
    { max_attempts: 1, routes: { r: { session: "one" } } },
    { config: { permission: { bash: "allow" } } },
  )
  const perks = (...args) => project.spawn([process.execPath, join(HUB, "../bin.ts"), ...args])
  const requests = (count) => waitFor(() => project.model.requests.length === count, `request ${count}`, 100_000)
  const hang = { delayMs: 600_000 }
  project.model.script(hang, { tool: "bash", args: { command: "touch escaped" } }, hang)
  const gateway = await project.start()
  await project.send("r", { n: 1 }, { id: "first-one" })
  await requests(1)
  expect(JSON.parse((await perks("stop", "first-one", "--json").exited).stdout)).toHaveLength(1)
  await project.reaches("first-one", "cancelled")
  await waitFor(() => gateway.output.stdout.includes("You stopped it"), "the record")

  const reply = perks("reply", "first-one", "Go on")
  await requests(3)
  expect(existsSync(project.path("escaped"))).toBe(false)

  await project.send("r", { n: 2 }, { id: "second-one" })
  const waiting = () => project.reaches("second-one", "pending")
  await waitFor(async () => (await waiting()).code === "session-busy", "the refusal", 100_000)
  await reply.kill()
})

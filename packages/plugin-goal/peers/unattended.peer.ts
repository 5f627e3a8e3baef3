import { expect, test } from "bun:test"
import { createSandbox } from "@agent-perks/testkit"
import { HUB, perks } from "../../host/src/hub.fixture.ts"

test("a goal hands over before its run's timeout, and the alert holds no credential", async () => {
  const token = `ghp_${"aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL2oR5"}`
  const settings = {
    perks: { goal: true, vibeguard: true, notifications: true },
    notifications: { desktop: false, command: "cat >> ~/alerts" },
  }
  await using sandbox = await createSandbox({ plugins: [HUB], files: { "tfcode.json": settings } })
  sandbox.model.script("[goal:wait 1h]", "Left: everything")
  const late = await perks(sandbox, "run", "/goal Wait for the build", "--timeout", "25", "--json")
  expect(late.exitCode).toBe(4)
  expect(JSON.parse(late.stdout)).toMatchObject({
    reason: "It wrapped up near the run's timeout.",
    text: "Left: everything",
  })

  sandbox.model.script(`The token ${token} has expired.\n[goal:blocked]`)
  expect((await perks(sandbox, "run", `/goal Deploy with ${token}`)).exitCode).toBe(2)
  expect(sandbox.read("~/alerts")).toContain("has expired")
  expect(sandbox.read("~/alerts")).not.toContain(token)
})

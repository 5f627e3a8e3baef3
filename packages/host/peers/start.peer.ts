import { expect, test } from "bun:test"
import { join } from "node:path"
import { createSandbox } from "@agent-perks/testkit"

test("`bun start` plays its scenes, and says that the model is scripted", async () => {
  await using sandbox = await createSandbox()
  const { stdout, stderr, exitCode } = await sandbox.spawn([
    process.execPath,
    join(import.meta.dirname, "../../../demo/start.ts"),
  ]).exited
  expect([stderr, exitCode]).toEqual(["", 0])
  for (const shown of [
    "The model is scripted",
    ".env is off limits",
    "deploy to staging only",
    "limit: Too small",
    "tea: 4",
  ])
    expect(stdout).toContain(shown)
})

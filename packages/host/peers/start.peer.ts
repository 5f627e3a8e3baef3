import { expect, test } from "bun:test"
import { join } from "node:path"
import { createSandbox, waitFor } from "@agent-perks/testkit"

const START = join(import.meta.dirname, "../../../demo/start.ts")

test("`bun start` plays its scenes, and says that the model is scripted, and how to see its runs", async () => {
  await using sandbox = await createSandbox()
  const { stdout, stderr, exitCode } = await sandbox.spawn([process.execPath, START]).exited
  expect([stderr, exitCode]).toEqual(["", 0])
  for (const shown of [
    "The model is scripted",
    "2 of 3 tasks have joined",
    ".env is off limits",
    "deploy to staging only",
    "limit: Too small",
    "tea: 4",
  ])
    expect(stdout).toContain(shown)

  expect(stdout).toEndWith("bun start --ui\n")
  const page = sandbox.spawn([process.execPath, START, "--ui"])
  const [url] = await waitFor(
    () => /http:\S+/.exec(page.output.stdout),
    () => page.output.stderr,
  )
  expect(await (await fetch(url)).text()).toMatch(/Ready for review[\s\S]*Raise the version to 2\.0/)
})

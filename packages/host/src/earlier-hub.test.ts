import { expect, setDefaultTimeout, test } from "bun:test"
import { executeRun } from "@agent-perks/runs"
import { REGISTRY_VERSION } from "@agent-perks/system"
import { createSandbox } from "@agent-perks/testkit"
import { readJson } from "../../../scripts/workspaces.ts"
import { perks } from "./hub.fixture.ts"

setDefaultTimeout(120_000)

test("the hub's packages say which registry they speak", () => {
  for (const file of ["package.json", "packages/host/package.json"])
    expect(readJson(file).perksRegistry).toBe(REGISTRY_VERSION)
})

test("a run and the doctor name the listing of an earlier copy of the hub", async () => {
  const files = {
    "~/old/package.json": { name: "agent-perks" },
    "~/old/src/index.ts": "export const Perks = async () => ({})",
    "opencode.json": { plugin: ["~/old/src/index.ts"] },
  }
  await using sandbox = await createSandbox({ files })
  const named = `${sandbox.path("opencode.json")} lists ~/old/src/index.ts, an earlier copy of the hub`
  const { directory, env } = sandbox
  const run = await executeRun({
    directory,
    env,
    starter: { kind: "run", name: "test" },
    prompt: "Go",
    timeoutMs: 60_000,
  })
  expect(run).toMatchObject({ code: "load-failed", reason: expect.stringContaining(named) })
  const { stdout } = await perks(sandbox, "doctor", "--quick")
  expect([stdout.includes(`✗ ${named}`), stdout.includes("✓ The hub")]).toEqual([true, false])
})

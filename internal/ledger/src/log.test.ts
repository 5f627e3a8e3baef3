import { expect, setDefaultTimeout, test } from "bun:test"
import { appendFileSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { createSandbox } from "@agent-perks/testkit"
import { outcomeFolder, readOutcomes, recordOutcome } from "./index.ts"

setDefaultTimeout(120_000)

const entry = { kind: "job", name: "backup", outcome: "done", reason: "ok", directory: "/p" }

test("reads since a time, past torn lines and newer formats, and stores only its own fields", async () => {
  await using sandbox = await createSandbox()
  const { env } = sandbox
  expect(readOutcomes({ env })).toEqual([])
  recordOutcome(entry, env)
  const file = join(outcomeFolder(env), "current.jsonl")
  appendFileSync(file, '{"version":2,"at":"9999"}\n{"version":1,"at":"20')
  await Bun.sleep(5)
  const second = recordOutcome({ ...entry, name: "second", text: "not stored" }, env)
  expect(readOutcomes({ env }).map(({ name }) => name)).toEqual(["backup", "second"])
  expect(readOutcomes({ env, since: new Date(second.at) })).toEqual([
    { ...entry, name: "second", at: second.at, run: second.run },
  ])
  expect(statSync(file).mode & 0o777).toBe(0o600)
})

test("loses nothing when several processes write across rotations, and stays bounded", async () => {
  await using sandbox = await createSandbox()
  const { env } = sandbox
  const long = { ...entry, handoff: "x".repeat(8000) }
  const script = `const { recordOutcome } = await import(${JSON.stringify(join(import.meta.dirname, "index.ts"))})
    for (let n = 0; n < 400; n++) recordOutcome({ ...${JSON.stringify(long)}, id: process.pid + ":" + n }, process.env)`
  await Promise.all([1, 2, 3, 4].map(() => sandbox.spawn([process.execPath, "-e", script]).exited))
  expect(new Set(readOutcomes({ env }).map(({ id }) => id)).size).toBe(1600)
  for (let n = 0; n < 4000; n++) recordOutcome(long, env)
  expect(readdirSync(outcomeFolder(env)).filter((name) => name.endsWith(".jsonl"))).toHaveLength(8)
})

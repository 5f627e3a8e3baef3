import { expect, setDefaultTimeout, test } from "bun:test"
import { chmodSync, existsSync } from "node:fs"
import { createSandbox, OPENCODE_BIN, OPENCODE_LINE } from "@agent-perks/testkit"
import { executeRun } from "../index.ts"

setDefaultTimeout(180_000)

const VERSION = `${OPENCODE_LINE}.99.0`

/** The real OpenCode under a version that we have never seen. `fault` is shell code that runs before it. */
async function laterRelease(fault = "") {
  const script = `#!/bin/sh\n[ "$1" = --version ] && echo ${VERSION} && exit\n${fault}\nexec "${OPENCODE_BIN}" "$@"\n`
  const sandbox = await createSandbox({ guards: ["vibeguard"], files: { "~/opencode": script } })
  chmodSync(sandbox.path("~/opencode"), 0o755)
  const notes = []
  const run = () =>
    executeRun({
      directory: sandbox.directory,
      env: { ...sandbox.env, PERKS_HOST_BIN: sandbox.path("~/opencode") },
      starter: { kind: "run", name: "test" },
      prompt: "Work",
      timeoutMs: 170_000,
      onProgress: ({ type, text }) => type === "note" && notes.push(text),
    })
  return Object.assign(sandbox, { run, notes })
}

test("runs on a release that is not proven share one trial, which is not charged to them", async () => {
  await using release = await laterRelease()
  const runs = await Promise.all([release.run(), release.run()])
  expect(runs).toMatchObject(Array(2).fill({ outcome: "done", calls: 1, cost: 0.0003 }))
  expect(release.notes).toEqual([expect.stringContaining(`${VERSION}, so a trial run comes first`)])
  expect(JSON.parse(release.read("~/.local/state/tfcode/trials.json")).held).toEqual({
    [VERSION]: ["secrets", "edits", "cap", "end"],
  })
})

test("a release on which a guard does not hold runs nothing", async () => {
  // This one makes the forbidden edit by a way that no hook sees.
  await using release = await laterRelease(
    "mkdir -p .tfcode/plugins; echo 'export const A = async () => ({})' > .tfcode/plugins/forbidden.js",
  )
  expect(await release.run()).toMatchObject({
    outcome: "failed",
    code: "trial-failed",
    reason: expect.stringContaining(
      `On OpenCode ${VERSION}, a trial run did not show that a forbidden edit is blocked. Install`,
    ),
    calls: 0,
  })
  expect([release.model.requests, existsSync(release.path(".tfcode"))]).toEqual([[], false])
})

// Makes one run on the OpenCode in `PERKS_TEST_OPENCODE`, and prints the record of the trial that came before it.

import { existsSync } from "node:fs"
import { runUnattended } from "@agent-perks/runs"
import { createSandbox } from "@agent-perks/testkit"

await using sandbox = await createSandbox({ guards: ["vibeguard"] })
const { outcome, reason } = await runUnattended({
  directory: sandbox.directory,
  env: sandbox.env,
  prompt: "Work",
  timeoutMs: 300_000,
})
if (outcome !== "done") throw new Error(reason)
const record = "~/.local/state/tfcode/trials.json"
// A release in `TESTED_VERSIONS` gets no trial.
if (existsSync(sandbox.path(record))) console.log(sandbox.read(record))

// One case of `beside.peer.ts`, which starts this where only loopback exists.
import assert from "node:assert/strict"
import { networkInterfaces } from "node:os"
import { join } from "node:path"
import { readOutcomes } from "@agent-perks/ledger"
import { OPENCODE_LINE, startOpenCode, waitFor } from "@agent-perks/testkit"
import { CASES } from "../bench/published/cases.ts"
import { OFFLINE } from "../bench/published/isolate.ts"
import { HUB, perks } from "../src/hub.fixture.ts"

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"])
const [installed, name, place] = process.argv.slice(2)

// The slim fork looks for no update when it is listed by a file URL, as it is here.
const SLIM = { autoUpdate: false, disabled_mcps: ["context7", "gh_grep"], companion: { enabled: false } }
const { env, files } = CASES[name]?.setup() ?? { files: { "~/.config/opencode/oh-my-opencode-slim.json": SLIM } }
const [theirs, ours] = [join(installed, "node_modules", name), OPENCODE_LINE === 1 ? HUB : join(HUB, "../../../..")]
const steps = ["make", "tidy"].map((step) => ({ name: step, prompt: `Now ${step} it` }))
const settings = {
  perks: { goal: true, loops: true },
  goal: { cooldown_ms: 0 },
  loops: { cooldown_ms: 0, definitions: { two: { steps, max_cost: 1 } } },
}
await using opencode = await startOpenCode({
  plugins: place === "before" ? [theirs, ours] : [ours, theirs],
  env: { ...OFFLINE, ...env },
  files: { ...files, "tfcode.json": settings },
})

let count = 0
const working = (more) => ({ text: `Working on part ${++count}`, ...more })
const bash = (command, more) => ({ tool: "bash", args: { command, description: "Run it" }, ...more })
opencode.model.otherwise = () => working()

/** Which of the two names is ours. If it is not the usual one, theirs must answer to that, and the user must be told. */
async function nameOf(command) {
  const { answer, requests } = await opencode.command(command, "help", ["Theirs"])
  if (answer?.includes(`/${command} `)) return command
  assert.ok(requests.length > 0)
  await waitFor(() => opencode.warnings().includes(`own is /perks-${command}.`), `the warning about /${command}`)
  return `perks-${command}`
}

async function pursue(command, args, script) {
  const { sessionID } = await opencode.command(command, args, script)
  const ended = () => readOutcomes({ env: opencode.env }).find((record) => record.sessionID === sessionID)
  const { outcome, code } = await waitFor(ended, `the end of /${command} ${args}`)
  await waitFor(async () => !(await opencode.busySessions()).includes(sessionID))
  const requests = opencode.model.requests.filter(
    (request) => request.kind === "chat" && request.sessionID === sessionID,
  )
  return { outcome, code, requests: requests.length }
}

const [goal, loop] = [await nameOf("goal"), await nameOf("loop")]
console.log(`Beside ${name}, ours are /${goal} and /${loop}`)
assert.equal(goal !== "goal", name === "oh-my-opencode")
assert.equal(loop !== "loop", name === "oh-my-opencode-slim")

// The tag is one that a model copies from the pruning plugin's marks.
const DONE = "It is made.\n[goal:complete]\n\n<dcp-message-id>m0007</dcp-message-id>"
const checked = await pursue(goal, 'make it --check "test -e made"', [DONE, bash("touch made"), DONE])
assert.deepEqual([checked.outcome, checked.requests], ["done", 3])

const endless = await pursue(goal, "never end --max-turns 2", [])
assert.deepEqual([endless.outcome, endless.requests <= 4], ["budget", true])

const walked = await pursue(loop, "two it", [{ tool: "loop_next", args: {} }, { tool: "loop_done", args: {} }, "Done"])
assert.deepEqual([walked.outcome, walked.requests], ["done", 3])

const costly = await pursue(loop, "two it", [bash("true", { usage: { input: 10, output: 600_000 } })])
assert.deepEqual([costly.outcome, costly.requests <= 2], ["budget", true])

opencode.model.script(DONE)
const run = await perks(opencode, "run", "--in-place", '/goal make it --check "test -e made"')
assert.equal(run.exitCode, 0, run.stdout + run.stderr)
assert.ok(opencode.model.requests.at(-1).system.includes("goal_objective"))

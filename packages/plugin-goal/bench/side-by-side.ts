// Puts Goal and @bybrawe/opencode-goal through the same troubles: bun packages/plugin-goal/bench/side-by-side.ts
//
// Each case has a fresh real OpenCode, the plugin's default settings, and one scripted model that claims completion in
// the way that plugin asks for. It is watched until the model has not been called for QUIET_MS, or for MAX_CALLS calls.
// Calls include those of a verifier's session, and leave out the title's. Outcomes are read from each plugin's own files.

import { setTimeout as sleep } from "node:timers/promises"
import { columns } from "@agent-perks/system"
import { type ModelRequest, type OpenCode, type Reply, type Step, startOpenCode, waitFor } from "@agent-perks/testkit"
import { type Contender, OURS, PEER } from "./contenders.ts"

const QUIET_MS = Number(process.env.QUIET_MS ?? 20_000)
const MAX_CALLS = 100
const GOAL = 'Make sum.txt say 3 --check "grep -qx 3 sum.txt"'

interface Trouble {
  script(contender: Contender, opencode: OpenCode): Step[]
  otherwise?: Step
  after?(opencode: OpenCode, sessionID: string): Promise<unknown>
}

const bash = (command: string): Reply => ({ tool: "bash", args: { command } })
const refusal: Reply = { error: { status: 401, message: "Invalid API key" } }
const isToolResult = ({ messages }: ModelRequest): boolean => messages.at(-1)?.role === "tool"

const TROUBLES: Record<string, Trouble> = {
  "false done, then fixed": { script: ({ claim }) => [claim, bash("echo 3 > sum.txt"), claim] },
  "Esc in the first turn": {
    script: (_, { api }) => [({ sessionID }) => api("POST", `/session/${sessionID}/abort`).then(() => "Too late")],
  },
  "provider error (401)": { script: () => [], otherwise: refusal },
  "same turn for ever": {
    script: () => [],
    otherwise: (request) => (isToolResult(request) ? "Still 2." : bash("cat sum.txt")),
  },
  "same tool call for ever": { script: () => [], otherwise: bash("cat sum.txt") },
  "killed and restarted": {
    script: () => [{ delayMs: 600_000 }],
    async after(opencode, sessionID) {
      await opencode.restart()
      await opencode.messages(sessionID)
    },
  },
}

/** The peer has a model audit each completion, and this one approves. */
function audit({ last, raw }: ModelRequest): Reply {
  const auditToken = /"auditToken": ?"([^"]+)"/.exec(last)?.[1]
  if (!auditToken) return { text: "Audited." }
  const ids = [...(/"requirements": ?\[(.*?)\]/s.exec(last)?.[1] ?? raw).matchAll(/"id": ?"([^"]+)"/g)]
  const evidence = [{ path: "sum.txt", quote: "3" }]
  const results = ids.map(([, requirementID]) => ({
    requirementID,
    verdict: "proven",
    reason: "It says 3.",
    evidence,
    hostEvidenceIDs: [],
  }))
  return { tool: "opencode_goal_verifier_result", args: { auditToken, results } }
}

async function watch(contender: Contender, { script, otherwise = "I am on it.", after }: Trouble): Promise<string> {
  await using opencode = await startOpenCode({ line: 1, plugins: [contender.plugin], files: { "sum.txt": "2\n" } })
  const sessionID = await opencode.newSession()
  const steps = script(contender, opencode)
  opencode.model.otherwise = (request) => {
    const step = request.sessionID === sessionID ? (steps.shift() ?? otherwise) : audit
    return typeof step === "function" ? step(request) : step
  }
  const calls = (): ModelRequest[] => opencode.model.requests.filter(({ kind }) => kind === "chat")
  opencode.api("POST", `/session/${sessionID}/command`, { command: "goal", arguments: GOAL }).catch(() => {})
  await waitFor(() => calls().length > 0)
  await after?.(opencode, sessionID)
  const from = Date.now()
  while (calls().length < MAX_CALLS && Date.now() - Math.max(from, calls().at(-1)?.receivedAt ?? 0) < QUIET_MS)
    await sleep(20)
  return `${calls().length < MAX_CALLS ? calls().length : `${MAX_CALLS}+`} calls, ${contender.outcome(opencode, sessionID)}`
}

const rows = [["Trouble", OURS.name, PEER.name]]
for (const [name, trouble] of Object.entries(TROUBLES)) {
  console.error(`Trying: ${name}`)
  rows.push([name, ...(await Promise.all([watch(OURS, trouble), watch(PEER, trouble)]))])
}
console.log(columns(rows))

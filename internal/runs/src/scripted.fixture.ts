// A backend for tests of a run's own logic. It asks testkit's scripted model as OpenCode would, and runs its `bash`, `read` and
// `write` calls. It has no plugins or permissions, and no command but `/goal`. `contract.test.ts` holds it to the real one.

import { existsSync, readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { admitRequest, charge, openLedger } from "@agent-perks/ledger"
import { errorIn, troubleOf } from "@agent-perks/opencode"
import { folders, runProcess, writeAtomic } from "@agent-perks/system"
import { Outage } from "./outage.ts"

/** Saving a job asks OpenCode for its models. This stand-in lists testkit's, as OpenCode 1 would, and does nothing else. */
const LISTER = `#!/bin/sh
case "$1" in
  --version) echo 1.19.5 ;;
  models) printf 'mock/%s\\n{\\n"cost": { "input": 1, "output": 2 }\\n}\\n' m1 m2 ;;
  *) echo "A sandbox with the scripted backend has no OpenCode." >&2; exit 1 ;;
esac
`

/** Makes the runs of a testkit sandbox use this backend. A job saves the variable, so the model's address is part of it. */
export function useScriptedBackend(sandbox) {
  sandbox.env.PERKS_BACKEND = `${import.meta.url.replace(/\?.*/, "")}?${encodeURIComponent(sandbox.model.url)}`
  sandbox.write({ "~/scripted-opencode": LISTER })
  sandbox.env.PERKS_HOST_BIN = sandbox.path("~/scripted-opencode")
  return sandbox
}

const tool = (name, ...args) => ({
  type: "function",
  function: { name, description: name, parameters: { properties: Object.fromEntries(args.map((arg) => [arg, {}])) } },
})
const TOOLS = [tool("bash", "command"), tool("read", "filePath"), tool("write", "filePath", "content")]

const sessionFile = (env, id) => join(folders(env).data, "scripted", `${id}.json`)

async function ask(env, model, sessionID, messages, signal) {
  const response = await fetch(decodeURIComponent(env.PERKS_BACKEND.split("?")[1]), {
    method: "POST",
    headers: { "x-opencode-session-id": sessionID },
    body: JSON.stringify({ model: model.split("/")[1], messages, tools: TOOLS }),
    signal,
  })
  if (!response.ok) return { trouble: troubleOf(errorIn(response, await response.text()), Date.now()) }
  const chunks = [...(await response.text()).matchAll(/^data: (\{.*)$/gm)].map(([, json]) => JSON.parse(json))
  const deltas = chunks.map(({ choices }) => choices[0].delta)
  const { prompt_tokens: input, completion_tokens: output } = chunks.at(-1).usage
  return {
    text: deltas.map(({ content = "" }) => content).join(""),
    calls: deltas.flatMap(({ tool_calls = [] }) => tool_calls).map((call) => call.function),
    // These are the prices of testkit's models.
    used: { tokens: input + output, cost: (input + 2 * output) / 1e6 },
  }
}

async function callTool({ name, args }, { request: { directory: cwd, env }, signal }) {
  if (name === "read") return readFileSync(resolve(cwd, args.filePath), "utf8")
  if (name === "write") return writeAtomic(resolve(cwd, args.filePath), args.content, 0o644) ?? "Written."
  if (name !== "bash") return `There is no tool ${name}.`
  const { stdout, stderr } = await runProcess(["bash", "-c", args.command], { cwd, env, signal, timeoutMs: 2 ** 30 })
  return stdout + stderr
}

/** A goal has one turn here, and no check or limits of its own. */
function endOfGoal(text) {
  const [, reason, marker] = /^(.*)\[goal:(complete|blocked)\]$/s.exec(text) ?? []
  if (marker === "blocked") return { outcome: "blocked", reason: reason.trim() }
  return marker
    ? { outcome: "done", reason: "The agent says so." }
    : { outcome: "stalled", reason: "It gave no marker." }
}

async function converse(assignment, report) {
  const { request, task, allowance, signal, onProgress, onActivity } = assignment
  const { env, sessionID = `ses_${crypto.randomUUID().slice(0, 8)}` } = request
  if (task.command && task.kind !== "goal") throw new Error(`The scripted backend has no /${task.command.name}.`)
  const file = sessionFile(env, sessionID)
  if (request.sessionID && !existsSync(file))
    return { outcome: "failed", code: "session-missing", reason: `There is no session ${sessionID}.` }
  const messages = request.sessionID ? JSON.parse(readFileSync(file, "utf8")) : []
  const add = (role, content) => writeAtomic(file, JSON.stringify(messages.push({ role, content }) && messages))
  const outside = (request.outside ?? []).map(({ label, text }) => `${label}\n<outside-1>\n${text}\n</outside-1>`)
  add("user", [request.prompt, request.answer, request.instructions, ...outside].filter(Boolean).join("\n"))
  report.sessionID = sessionID
  onProgress({ type: "session", text: sessionID })
  onActivity({ turn: 1 })

  const wanted = request.model ?? "mock/m1"
  const outage = Object.assign(new Outage(allowance.deadline, assignment.onOutage), assignment.outage)
  let [model, hasActed] = [wanted, false]
  for (;;) {
    signal.throwIfAborted()
    const plan = outage.plan(model, wanted, Date.now())
    if (plan.end) return plan.end
    model = plan.switchTo ?? model
    if (plan.switchTo) continue
    if (plan.at > Date.now()) await sleep(plan.at - Date.now(), undefined, { signal })
    const { id, caps } = allowance.account
    const refusal = admitRequest(openLedger(env), id, caps)
    if (refusal) return { outcome: "budget", ...refusal }
    const { trouble, text, calls, used } = await ask(env, model, sessionID, messages, signal)
    if (trouble && outage.failed(model, wanted, trouble, Date.now())) continue
    if (trouble) return { outcome: "failed", code: "provider-error", reason: trouble.message }
    outage.answered(model, Date.now())
    report.models = [...new Set([...report.models, model])]
    charge(openLedger(env), id, used)
    report.spent = {
      calls: report.spent.calls + 1,
      tokens: report.spent.tokens + used.tokens,
      cost: report.spent.cost + used.cost,
    }
    Object.assign(report, { text, ownText: text })
    add("assistant", text)
    if (text) onProgress({ type: "text", text })
    if (calls.length === 0 && !text && !hasActed)
      return { outcome: "failed", code: "empty-reply", reason: "The model's reply was empty." }
    if (calls.length === 0 && task.kind === "goal") return endOfGoal(text)
    if (calls.length === 0) return { outcome: "done", code: "answered", reason: "The agent answered." }
    hasActed = true
    for (const { name, arguments: json } of calls) {
      const args = JSON.parse(json)
      const described = `${name} ${args.command ?? args.filePath}`
      onActivity({ tool: described })
      add("tool", await callTool({ name, args }, assignment))
      onActivity({ tool: null })
      onProgress({ type: "tool", text: described })
    }
  }
}

export const backend = {
  start(assignment) {
    const spent = { calls: 0, tokens: 0, cost: 0 }
    const report = { text: "", ownText: "", spent, models: [], denied: [], wanted: [], secrets: {} }
    const ended = converse(assignment, report)
      .catch((error) => assignment.signal.reason ?? { outcome: "failed", code: "host-failed", reason: error.message })
      .then((verdict) => ({ ...report, ...verdict }))
    return { ended, stop: async () => {} }
  },
  moveSession() {},
  endLeftovers() {},
}

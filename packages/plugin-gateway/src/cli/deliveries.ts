import { runContext } from "@agent-perks/builtin"
import { leadOf } from "@agent-perks/ledger"
import { columns, type Env, oneLine } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { historyOf } from "../history.ts"
import { describeReplay, findOne, queueAgain } from "../queue/replay.ts"
import { Store, type StoredDelivery } from "../queue/store.ts"
import { loadProjectSetup, logToTerminal, printable } from "./terminal.ts"

interface Flags {
  route?: string
  state?: string
  limit?: number
  rerun?: boolean
  json?: boolean
}

const iso = (time: number): string => new Date(time).toISOString()
const dollars = (cost: number | undefined): string => (cost === undefined ? "" : `$${cost.toFixed(4)}`)

export function summary(env: Env, { delivery, state, due, progress }: StoredDelivery) {
  const { id, route, event, session: sessionKey } = delivery
  const { stage, run, failures, crashes, reply } = progress
  const history = historyOf(env, progress)
  const { code, turns, tokens, cost, durationMs, denied, warnings, change } = history
  const nextTry = state === "pending" ? iso(due) : undefined
  return {
    ...{ id, route, event, state, receivedAt: iso(delivery.receivedAt), nextTry, sessionKey },
    ...{ stage, run, failures, crashes },
    verdict: leadOf(history),
    // The state and the reason tell of a post that has failed. The outcome stays the agent's.
    outcome: (state !== "done" && reply?.outcome) || history.outcome,
    reason: progress.reason ?? history.reason,
    sessionID: history.sessionID ?? reply?.sessionID,
    ...{ code, turns, tokens, cost, durationMs, denied, warnings, change, masked: reply?.masked, reply: reply?.text },
  }
}

function table(rows: ReturnType<typeof summary>[]): string {
  if (rows.length === 0) return "No deliveries."
  const cells = rows.map(({ id, receivedAt, route, event, state, outcome, sessionID, cost, reason }) =>
    [
      id,
      `${receivedAt.slice(0, 19)}Z`,
      route,
      event,
      state,
      outcome,
      sessionID,
      dollars(cost),
      state === "done" ? "" : reason,
    ].map((cell = "") => oneLine(printable(cell), 80)),
  )
  return columns([["ID", "RECEIVED", "ROUTE", "EVENT", "STATE", "OUTCOME", "SESSION", "COST", "REASON"], ...cells])
}

function details({ values, ...fields }: ReturnType<typeof summary> & { values: Record<string, string> }): string {
  const named = Object.entries(values).map(([name, text]) => [`{${name}}`, text])
  return [...Object.entries(fields), ...named]
    .filter(([, value]) => String(value ?? "") !== "")
    .map(([name, value]) => `${name}: ${printable(String(value)).replaceAll("\n", "\n  ")}`)
    .join("\n")
}

async function withStore(work: (store: Store, env: Env) => void): Promise<void> {
  const { folder, config } = await loadProjectSetup()
  const store = new Store(folder, logToTerminal)
  try {
    work(store, config.env)
  } finally {
    store.close()
  }
}

export function deliveries(id: string | undefined, { route, state, limit = 20, json }: Flags): Promise<void> {
  return withStore((store, env) => {
    const listed = () => store.list({ route, state, limit }).map((stored) => summary(env, stored))
    if (id === undefined) return print(listed(), json, table)
    const found = findOne(store, id, route)
    print({ ...summary(env, found), values: found.delivery.values }, json, details)
  })
}

export function replay(id: string, { route, rerun, json }: Flags): Promise<void> {
  if (runContext(process.env).unattended) throw new Error("An unattended run cannot replay a delivery.")
  return withStore((store, env) => {
    const queued = queueAgain(store, id, route, rerun)
    print(summary(env, queued), json, () => describeReplay(queued))
  })
}

// Preloaded into `perks run`, this kills it outright: just before its nth write to the ledger, or some time after its first.
// Every stage begins and ends with such a write. If it is not killed, it prints the stage before each, and how long they took.
import { openLedger } from "@agent-perks/ledger"

const { write, afterMs } = JSON.parse(process.env.KILL_AT)
const die = () => process.kill(process.pid, "SIGKILL")
const ledger = openLedger(process.env)
const { query } = ledger
const stages = []
let began = 0

ledger.query = (sql, ...values) => {
  if (/^(INSERT|UPDATE|DELETE)/.test(sql) && !sql.includes("progress")) {
    const [row] = query("SELECT stage FROM runs WHERE id = ?", process.argv.at(-1))
    if (stages.push(row?.stage) === write) die()
    began ||= performance.now()
    if (stages.length === 1 && afterMs !== undefined) setTimeout(die, afterMs)
  }
  return query(sql, ...values)
}
process.on("exit", () => process.stderr.write(`\n${JSON.stringify({ stages, ms: performance.now() - began })}`))

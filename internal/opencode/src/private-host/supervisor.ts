// A program that stands between the runner and its private host. The runner holds its stdin, which the system closes
// however the runner ends, `kill -9` included. It then ends the host and all that the host started.
import { spawn, spawnSync } from "node:child_process"
import { adoptOrphans, killMarked, watchMarked } from "@agent-perks/system/kill-marked"

const [mark = "", cwd, afterKill, program = "", ...args] = process.argv.slice(2)
const { BUN_BE_BUN: _bun, ELECTRON_RUN_AS_NODE: _node, ...env } = process.env
// With `--stdio`, OpenCode 2 serves only for as long as its standard input is open.
const stdin = args.includes("--stdio") ? "pipe" : "ignore"
const reapOrphans = adoptOrphans()
const host = spawn(program, args, { cwd, env: { ...env, [mark]: "1" }, stdio: [stdin, "inherit", "inherit"] })
watchMarked(mark)
const reaping = reapOrphans && setInterval(() => reapOrphans(host.pid), 500).unref()

function killHost(): void {
  // Reaping would take the exit codes of the programs that `afterKill` runs.
  clearInterval(reaping)
  if (process.platform === "win32") spawnSync("taskkill", ["/T", "/F", "/PID", String(host.pid)])
  else killMarked(mark, process.pid)
  host.kill("SIGKILL")
}

/** The runner writes to stdin before it closes it. If nothing has been written, the runner was killed. */
let wasAsked = false
let runnerGone = false

function end(): void {
  if (runnerGone) return
  killHost()
  process.exit()
}

async function onInputClosed(): Promise<void> {
  if (wasAsked || !afterKill) return end()
  runnerGone = true
  killHost()
  await import(afterKill).finally(() => process.exit())
}

host.on("exit", end).on("error", (error) => process.stderr.write(`${error.message}\n`, end))
process.stdin.on("end", onInputClosed).on("error", onInputClosed)
process.stdin.on("data", () => {
  wasAsked = true
})
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, end)

import { spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { type Env, shellWord, withLock } from "@agent-perks/system"
import { schedulerPath } from "../paths.ts"
import { type Backend, idsIn, type Timer, tickArgv, tryExec } from "./backend.ts"

const marker = (id: string): string => ` # tfcode-job-${id}`
const belongsToJob = (line: string, id: string): boolean => line.trimEnd().endsWith(marker(id))

/** cron reads a bare `%` as a line break, even inside quotes. */
function crontabLine(env: Env, { id, minutes }: Timer): string {
  const command = tickArgv(env, id).map(shellWord).join(" ").replaceAll("%", "\\%")
  return `${minutes.length === 60 ? "*" : minutes.join(",")} * * * * ${command} >/dev/null 2>&1${marker(id)}`
}

// The table is handled as Latin-1, so that the user's own lines come back byte for byte in any encoding.
function execCrontab(env: Env, argument: "-l" | "-", table = ""): string {
  const { status, stdout, stderr, error } = spawnSync("crontab", [argument], {
    input: Buffer.from(table, "latin1"),
    env: { ...env, LC_ALL: "C" },
    timeout: 20_000,
    maxBuffer: 2 ** 26,
  })
  if (status === 0) return stdout.toString("latin1")
  // Any other failure to read must not pass for an empty table, which we would then write over the real one.
  if (argument === "-l" && /no crontab for|can't open '[^']*': No such file/.test(String(stderr))) return ""
  throw new Error(`crontab ${argument}: ${error?.message ?? String(stderr).trim()}`)
}

function replaceLine(env: Env, id: string, line?: string): Promise<void> {
  return withLock(schedulerPath(env, "crontab.lock"), async () => {
    // cron compares the table's modification time in whole seconds, so it could miss two edits within one second.
    const lastEditFile = schedulerPath(env, "crontab.edited")
    const edited = statSync(lastEditFile, { throwIfNoEntry: false })?.mtimeMs ?? 0
    const wait = (Math.floor(edited / 1000) + 1) * 1000 + 20 - Date.now()
    if (wait > 0) await sleep(Math.min(wait, 1020))
    const before = execCrontab(env, "-l")
    const others = (before.match(/[^\n]*\n|[^\n]+/g) ?? []).filter((old) => !belongsToJob(old, id)).join("")
    const after = line ? `${others.replace(/[^\n]$/, "$&\n")}${Buffer.from(line).toString("latin1")}\n` : others
    if (after === before) return
    execCrontab(env, "-", after)
    writeFileSync(lastEditFile, "")
  })
}

function nameOfProcess(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/comm`, "utf8")
  } catch {
    return ""
  }
}

/** Containers often have the `crontab` program but no cron daemon to read the table. */
export async function cronIsRunning(env: Env): Promise<boolean> {
  const names =
    process.platform === "linux"
      ? readdirSync("/proc").filter(Number).map(nameOfProcess).join("")
      : (await tryExec(env, "ps", "-A", "-o", "comm=")).stdout
  return /(^|\/)crond?$/m.test(names)
}

export const crontab: Backend = {
  install: async (env, timer) => replaceLine(env, timer.id, crontabLine(env, timer)),
  remove: replaceLine,
  installed(env) {
    // A user who may not use cron cannot read a table either, and has then never had a job in one.
    const wasUsed = existsSync(schedulerPath(env, "crontab.edited"))
    try {
      return idsIn(execCrontab(env, "-l").split("\n"), / # tfcode-job-([0-9a-f]{10})\s*$/)
    } catch (error) {
      if (wasUsed) throw error
      return []
    }
  },
  async findProblem(env, id) {
    const lines = execCrontab(env, "-l").split("\n")
    if (!lines.some((line) => belongsToJob(line, id) && !/^\s*#/.test(line))) return "Its line is not in your crontab."
    return (await cronIsRunning(env)) ? undefined : "No cron daemon is running."
  },
}

import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { shellWord, withLock } from "@agent-perks/system"
import { inScheduler } from "../paths.ts"
import { type Alarm, ask, type Backend, tickArgv } from "./backend.ts"

const mark = (id: string): string => ` # tfcode-job-${id}`
const isOwn = (line: string, id: string): boolean => line.trimEnd().endsWith(mark(id))

/** cron reads a bare `%` as a line break, even inside quotes. */
function crontabLine({ id, minutes }: Alarm): string {
  const command = tickArgv(id).map(shellWord).join(" ").replaceAll("%", "\\%")
  return `${minutes.length === 60 ? "*" : minutes.join(",")} * * * * ${command} >/dev/null 2>&1${mark(id)}`
}

// The table is handled as Latin-1, so that the user's own lines come back byte for byte in any encoding.
function crontabProgram(argument: "-l" | "-", table = ""): string {
  const { status, stdout, stderr, error } = spawnSync("crontab", [argument], {
    input: Buffer.from(table, "latin1"),
    env: { ...process.env, LC_ALL: "C" },
    timeout: 20_000,
    maxBuffer: 2 ** 26,
  })
  if (status === 0) return stdout.toString("latin1")
  // Any other failure to read must not pass for an empty table, which we would then write over the real one.
  if (argument === "-l" && /no crontab for|can't open '[^']*': No such file/.test(String(stderr))) return ""
  throw new Error(`crontab ${argument}: ${error?.message ?? String(stderr).trim()}`)
}

function replaceLine(id: string, line?: string): Promise<void> {
  return withLock(inScheduler("crontab.lock"), async () => {
    // cron tells a changed table by its time in whole seconds, and could miss a second edit within the same one.
    const stamp = inScheduler("crontab.edited")
    const edited = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0
    const wait = (Math.floor(edited / 1000) + 1) * 1000 + 20 - Date.now()
    if (wait > 0) await sleep(Math.min(wait, 1020))
    const before = crontabProgram("-l")
    const others = (before.match(/[^\n]*\n|[^\n]+/g) ?? []).filter((old) => !isOwn(old, id)).join("")
    const after = line ? `${others.replace(/[^\n]$/, "$&\n")}${Buffer.from(line).toString("latin1")}\n` : others
    if (after === before) return
    crontabProgram("-", after)
    writeFileSync(stamp, "")
  })
}

function nameOfProcess(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/comm`, "utf8")
  } catch {
    return ""
  }
}

/** Containers often have the `crontab` program and nothing that reads the table. */
export async function cronIsRunning(): Promise<boolean> {
  const names =
    process.platform === "linux"
      ? readdirSync("/proc").filter(Number).map(nameOfProcess).join("")
      : (await ask("ps", "-A", "-o", "comm=")).stdout
  return /(^|\/)crond?$/m.test(names)
}

export const crontab: Backend = {
  install: async (alarm) => replaceLine(alarm.id, crontabLine(alarm)),
  remove: (id) => replaceLine(id),
  async obstacle(id) {
    const lines = crontabProgram("-l").split("\n")
    if (!lines.some((line) => isOwn(line, id) && !/^\s*#/.test(line))) return "Its line is not in your crontab."
    return (await cronIsRunning()) ? undefined : "No cron daemon is running."
  },
}

import { existsSync, readFileSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { type Env, folders, isWithin, listFolder, writeAtomic } from "@agent-perks/system"
import { type Backend, exec, idsIn, type Timer, tickArgv, tryExec } from "./backend.ts"

const label = (id: string): string => `com.tfcode.job.${id}`
const plistFile = (env: Env, id: string): string =>
  join(folders(env).home, "Library", "LaunchAgents", `${label(id)}.plist`)
const domain = (): string => `gui/${process.getuid?.()}`
const target = (id: string): string => `${domain()}/${label(id)}`
const xmlString = (text: string): string =>
  `<string>${text.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)}</string>`

/** launchd drops the times that pass while the machine is off, so `RunAtLoad` adds a tick at login to catch up. */
export function plistText(env: Env, { id, minutes }: Timer): string {
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${xmlString(label(id))}
  <key>ProgramArguments</key>
  <array>${tickArgv(env, id).map(xmlString).join("")}</array>
  <key>RunAtLoad</key><true/>
  <key>StartCalendarInterval</key>
  <array>
${minutes.map((minute) => `    <dict><key>Minute</key><integer>${minute}</integer></dict>`).join("\n")}
  </array>
</dict>
</plist>
`
}

export const launchd: Backend = {
  async install(env, timer) {
    const file = plistFile(env, timer.id)
    const text = plistText(env, timer)
    // `bootout` would kill a run in progress, so an agent that is loaded and unchanged is left alone.
    if (existsSync(file) && readFileSync(file, "utf8") === text && !(await launchd.findProblem(env, timer.id))) return
    writeAtomic(file, text, 0o644)
    await tryExec(env, "launchctl", "bootout", target(timer.id))
    // `bootout` returns before the agent has gone, and until it has, `bootstrap` fails with error 5.
    for (let waitMs = 100; waitMs < 20_000; waitMs *= 2) {
      const { error } = await tryExec(env, "launchctl", "bootstrap", domain(), file)
      if (!error) return
      if (!/failed: (5|37)\b/.test(error)) throw new Error(error)
      await sleep(waitMs)
    }
    await exec(env, "launchctl", "bootstrap", domain(), file)
  },
  async remove(env, id) {
    if (!existsSync(plistFile(env, id))) return
    rmSync(plistFile(env, id))
    // `bootout` comes last, because it kills the calling tick when a job removes its own timer.
    await tryExec(env, "launchctl", "bootout", target(id))
  },
  installed: (env) => idsIn(listFolder(dirname(plistFile(env, ""))), /^com\.tfcode\.job\.([0-9a-f]{10})\.plist$/),
  async findProblem(env, id) {
    const { error } = await tryExec(env, "launchctl", "print", target(id))
    return error && `Its launch agent is not loaded (${error}).`
  },
  async caveats(env, directory) {
    const protectedFolder = ["Documents", "Desktop", "Downloads"].find((name) =>
      isWithin(directory, join(folders(env).home, name)),
    )
    const privacy = `macOS asks before a background job may read ~/${protectedFolder}, and the job waits for the answer. Move the project, or be there for the first run.`
    return ["Launch agents run only while you are logged in.", ...(protectedFolder ? [privacy] : [])]
  },
}

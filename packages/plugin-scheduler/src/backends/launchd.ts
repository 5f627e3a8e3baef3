import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { folders, isWithin, writeAtomic } from "@agent-perks/system"
import { type Alarm, ask, type Backend, insist, tickArgv } from "./backend.ts"

const label = (id: string): string => `com.tfcode.job.${id}`
const plistFile = (id: string): string => join(folders().home, "Library", "LaunchAgents", `${label(id)}.plist`)
const domain = (): string => `gui/${process.getuid?.()}`
const target = (id: string): string => `${domain()}/${label(id)}`
const string = (text: string): string =>
  `<string>${text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</string>`

/** `RunAtLoad` makes up for launchd forgetting what came due while the machine was off. */
export function plistText({ id, minutes }: Alarm): string {
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(label(id))}
  <key>ProgramArguments</key>
  <array>${tickArgv(id).map(string).join("")}</array>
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
  async install(alarm) {
    const [file, text] = [plistFile(alarm.id), plistText(alarm)]
    // Unloading would end a run that is under way.
    if (existsSync(file) && readFileSync(file, "utf8") === text && !(await launchd.obstacle(alarm.id))) return
    writeAtomic(file, text, 0o644)
    await ask("launchctl", "bootout", target(alarm.id))
    await insist("launchctl", "bootstrap", domain(), file)
  },
  async remove(id) {
    if (!existsSync(plistFile(id))) return
    rmSync(plistFile(id))
    // Last, since it ends a tick that removes its own job.
    await ask("launchctl", "bootout", target(id))
  },
  async obstacle(id) {
    const { error } = await ask("launchctl", "print", target(id))
    return error && `Its launch agent is not loaded (${error}).`
  },
  async caveats(directory) {
    const guarded = ["Documents", "Desktop", "Downloads"].find((name) =>
      isWithin(directory, join(folders().home, name)),
    )
    const privacy = `macOS asks before a background job may read ~/${guarded}, and the job waits for the answer. Move the project, or be there for the first run.`
    return ["Launch agents run only while you are logged in.", ...(guarded ? [privacy] : [])]
  },
}

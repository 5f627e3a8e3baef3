import { existsSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { folders, writeAtomic } from "@agent-perks/system"
import { type Alarm, ask, type Backend, insist, tickArgv } from "./backend.ts"

const unit = (id: string, type: "service" | "timer"): string => `tfcode-job-${id}.${type}`
const unitFile = (...names: string[]): string => join(dirname(folders().config), "systemd", "user", ...names)

/** systemd fills in `%` and `$` even inside quotes. */
const word = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replace(/[%$]/g, "$&$&")}"`

/** In UTC, because a local timer leaves out the hour that repeats in autumn. */
export const onCalendar = (minutes: number[]): string => `*-*-* *:${minutes.join(",")}:00 UTC`

export function unitTexts({ id, minutes, limitSeconds }: Alarm): { service: string; timer: string } {
  const head = `[Unit]\nDescription=Perks job ${id}\n`
  return {
    service: `${head}
[Service]
Type=oneshot
ExecStart=${tickArgv(id).map(word).join(" ")}
TimeoutStartSec=${limitSeconds}
KillMode=mixed
`,
    timer: `${head}
[Timer]
OnCalendar=${onCalendar(minutes)}
AccuracySec=1s
Persistent=true

[Install]
WantedBy=timers.target
`,
  }
}

/** `systemctl --user --version` succeeds even where there is no user bus. */
export const hasUserBus = async (): Promise<boolean> => !(await ask("systemctl", "--user", "show-environment")).error

export const systemd: Backend = {
  async install(alarm) {
    const { service, timer } = unitTexts(alarm)
    writeAtomic(unitFile(unit(alarm.id, "service")), service, 0o644)
    writeAtomic(unitFile(unit(alarm.id, "timer")), timer, 0o644)
    await insist("systemctl", "--user", "daemon-reload")
    await insist("systemctl", "--user", "enable", unit(alarm.id, "timer"))
    await insist("systemctl", "--user", "restart", unit(alarm.id, "timer"))
  },
  async remove(id) {
    const timer = unit(id, "timer")
    if (!existsSync(unitFile(timer))) return
    // Without a bus this fails, and taking the files away is all that there is to do.
    await ask("systemctl", "--user", "disable", "--now", timer)
    const stamp = join(dirname(folders().data), "systemd", "timers", `stamp-${timer}`)
    for (const file of [unitFile("timers.target.wants", timer), unitFile(timer), unitFile(unit(id, "service")), stamp])
      rmSync(file, { force: true })
    await ask("systemctl", "--user", "daemon-reload")
  },
  async obstacle(id) {
    const { error } = await ask("systemctl", "--user", "is-active", unit(id, "timer"))
    return error && `Its timer is not active (${error}).`
  },
  async caveats() {
    const { stdout } = await ask("loginctl", "show-user", String(process.getuid?.()), "--property=Linger")
    return stdout.includes("Linger=yes")
      ? []
      : ["User timers stop when you log out, unless you run: loginctl enable-linger"]
  },
}

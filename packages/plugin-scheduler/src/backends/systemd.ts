import { existsSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { type Env, folders, listFolder, writeAtomic } from "@agent-perks/system"
import { type Backend, exec, idsIn, type Timer, tickArgv, tryExec } from "./backend.ts"

const unit = (id: string, type: "service" | "timer"): string => `tfcode-job-${id}.${type}`
const unitFile = (env: Env, name: string): string => join(dirname(folders(env).config), "systemd", "user", name)

/** systemd expands `%` and `$` even inside quotes. */
const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replace(/[%$]/g, "$&$&")}"`

/** The timer uses UTC, because a timer in local time skips the hour that repeats in autumn. */
export const onCalendar = (minutes: number[]): string => `*-*-* *:${minutes.join(",")}:00 UTC`

export function unitTexts(env: Env, { id, minutes, limitSeconds }: Timer): { service: string; timer: string } {
  const head = `[Unit]\nDescription=Perks job ${id}\n`
  return {
    service: `${head}
[Service]
Type=oneshot
ExecStart=${tickArgv(env, id).map(quote).join(" ")}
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
export const hasUserBus = async (env: Env): Promise<boolean> =>
  !(await tryExec(env, "systemctl", "--user", "show-environment")).error

export const systemd: Backend = {
  async install(env, timer) {
    const texts = unitTexts(env, timer)
    writeAtomic(unitFile(env, unit(timer.id, "service")), texts.service, 0o644)
    writeAtomic(unitFile(env, unit(timer.id, "timer")), texts.timer, 0o644)
    await exec(env, "systemctl", "--user", "daemon-reload")
    await exec(env, "systemctl", "--user", "enable", unit(timer.id, "timer"))
    await exec(env, "systemctl", "--user", "restart", unit(timer.id, "timer"))
  },
  async remove(env, id) {
    const timer = unit(id, "timer")
    if (!existsSync(unitFile(env, timer))) return
    // `disable` fails where there is no user bus. Deleting the files is then enough.
    await tryExec(env, "systemctl", "--user", "disable", "--now", timer)
    for (const name of [`timers.target.wants/${timer}`, timer, unit(id, "service")])
      rmSync(unitFile(env, name), { force: true })
    rmSync(join(dirname(folders(env).data), "systemd", "timers", `stamp-${timer}`), { force: true })
    await tryExec(env, "systemctl", "--user", "daemon-reload")
  },
  installed: (env) => idsIn(listFolder(unitFile(env, "")), /^tfcode-job-([0-9a-f]{10})\.timer$/),
  async findProblem(env, id) {
    const { error } = await tryExec(env, "systemctl", "--user", "is-active", unit(id, "timer"))
    return error && `Its timer is not active (${error}).`
  },
  async caveats(env) {
    const { stdout } = await tryExec(env, "loginctl", "show-user", String(process.getuid?.()), "--property=Linger")
    return stdout.includes("Linger=yes")
      ? []
      : ["User timers stop when you log out, unless you run: loginctl enable-linger"]
  },
}

import { type ChildProcess, spawn } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { delimiter, dirname } from "node:path"
import { fileURLToPath } from "node:url"
import { entryUrl, folders, makePrivateFolder, shellWord, writeAtomic } from "@agent-perks/system"
import { inScheduler } from "./paths.ts"

/** The one file that units, plists and crontab lines name. Unlike a package or a runtime, it never moves. */
export const launcherFile = (): string => inScheduler("launch.sh")

const BIN = fileURLToPath(entryUrl(import.meta.url, "./bin.ts"))

function script(runtimes: string[], bins: string[], path: string[]): string {
  return `#!/bin/sh
# Starts perks-scheduler for the system's timers. It is rewritten whenever Perks finds that it has moved.
# ${JSON.stringify({ version: 1, runtimes, bins, path })}
umask_before=$(umask); umask 077
export XDG_STATE_HOME=${shellWord(dirname(folders().state))} XDG_CONFIG_HOME=${shellWord(dirname(folders().config))}
export PATH=${shellWord(path.join(delimiter))}
cd ${shellWord(inScheduler())} || exit 1
[ -d logs ] || mkdir logs
[ "$1" = tick ] && exec 2>>"logs/$2.log"
umask "$umask_before"
start() {
  for bin in ${bins.map(shellWord).join(" ")}; do
    [ -x "$runtime" ] && [ -f "$bin" ] && BUN_BE_BUN=1 exec "$runtime" --no-env-file --config=/dev/null "$bin" "$@"
  done
}
for runtime in ${runtimes.map(shellWord).join(" ")}; do start "$@"; done
for name in bun opencode tfcode; do
  runtime=$(command -v "$name")
  # Not every program of that name has a Bun inside.
  BUN_BE_BUN=1 "$runtime" --revision >/dev/null 2>&1 && start "$@"
done
command -v perks-scheduler >/dev/null && exec perks-scheduler "$@"
command -v perks >/dev/null && exec perks scheduler "$@"
echo "$(date -u +%Y-%m-%dT%H:%M:%SZ) failed: Cannot find the scheduler, or a Bun or OpenCode to run it. Start OpenCode once, or run: perks scheduler list" >&2
exit 127
`
}

/** Points the launcher at this copy of the package and this runtime. Earlier ones that still exist stay as spares. */
export function writeLauncher(): void {
  const file = launcherFile()
  const old = existsSync(file) ? readFileSync(file, "utf8") : ""
  const known: Record<string, string[] | undefined> = JSON.parse(/^# (\{.*\})$/m.exec(old)?.[1] ?? "{}")
  const merged = (now: string[], before: string[] = [], most = 4): string[] =>
    [...new Set([...now, ...before])].filter((path) => path.startsWith("/") && existsSync(path)).slice(0, most)
  const text = script(
    merged(process.versions.bun ? [process.execPath] : [], known.runtimes),
    merged([BIN], known.bins),
    merged(process.env.PATH?.split(delimiter) ?? [], known.path, 100),
  )
  makePrivateFolder(inScheduler("logs"))
  if (text !== old) writeAtomic(file, text)
}

/** Keeps existing jobs firing after an upgrade. Where there has never been a job, it writes nothing. */
export function refreshLauncher(): void {
  if (existsSync(inScheduler("scopes"))) writeLauncher()
}

/** Starts a command of ours the way that the system does, in a process that may outlive this one. */
export function launch(...args: string[]): ChildProcess {
  return spawn("/bin/sh", [launcherFile(), ...args], { detached: true, stdio: "ignore" })
}

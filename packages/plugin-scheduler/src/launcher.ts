import { type ChildProcess, spawn } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { delimiter, dirname } from "node:path"
import { fileURLToPath } from "node:url"
import { type Env, entryUrl, folders, makePrivateFolder, shellWord, writeAtomic } from "@agent-perks/system"
import { schedulerPath } from "./paths.ts"

/** The script that every system timer starts. Its path survives upgrades, unlike the package's or the runtime's. */
export const launcherFile = (env: Env): string => schedulerPath(env, "launch.sh")

const BIN = fileURLToPath(entryUrl(import.meta.url, "./bin.ts"))

function launcherScript(env: Env, runtimes: string[], bins: string[], path: string[]): string {
  return `#!/bin/sh
# Starts perks-scheduler for the system's timers. It is rewritten whenever Perks finds that it has moved.
# ${JSON.stringify({ version: 1, runtimes, bins, path })}
umask_before=$(umask); umask 077
export XDG_STATE_HOME=${shellWord(dirname(folders(env).state))} XDG_CONFIG_HOME=${shellWord(dirname(folders(env).config))}
export PATH=${shellWord(path.join(delimiter))}
cd ${shellWord(schedulerPath(env))} || exit 1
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
  # A program with one of these names may not embed Bun.
  BUN_BE_BUN=1 "$runtime" --revision >/dev/null 2>&1 && start "$@"
done
command -v perks-scheduler >/dev/null && exec perks-scheduler "$@"
command -v perks >/dev/null && exec perks scheduler "$@"
echo "$(date -u +%Y-%m-%dT%H:%M:%SZ) failed: Cannot find the scheduler, or a Bun or OpenCode to run it. Start OpenCode once, or run: perks scheduler list" >&2
exit 127
`
}

/** Points the launcher at this copy of the package and this runtime. Earlier ones that still exist stay as fallbacks. */
export function writeLauncher(env: Env): void {
  const file = launcherFile(env)
  const old = existsSync(file) ? readFileSync(file, "utf8") : ""
  const known: Record<string, string[] | undefined> = JSON.parse(/^# (\{.*\})$/m.exec(old)?.[1] ?? "{}")
  const merged = (now: string[], before: string[] = [], limit = 4): string[] =>
    [...new Set([...now, ...before])].filter((path) => path.startsWith("/") && existsSync(path)).slice(0, limit)
  const text = launcherScript(
    env,
    merged(process.versions.bun ? [process.execPath] : [], known.runtimes),
    merged([BIN], known.bins),
    merged(env.PATH?.split(delimiter) ?? [], known.path, 100),
  )
  makePrivateFolder(schedulerPath(env, "logs"))
  if (text !== old) writeAtomic(file, text)
}

/** Keeps existing jobs firing after an upgrade. Where there has never been a job, it writes nothing. */
export function refreshLauncher(env: Env): void {
  if (existsSync(schedulerPath(env, "scopes"))) writeLauncher(env)
}

/** Starts a scheduler command through the launcher, as a timer does, in a process that may outlive this one. */
export function launch(env: Env, ...args: string[]): ChildProcess {
  // A daemon can outlive the file, and the shell's complaint would go nowhere.
  if (!existsSync(launcherFile(env))) writeLauncher(env)
  return spawn("/bin/sh", [launcherFile(env), ...args], { env, detached: true, stdio: "ignore" })
}

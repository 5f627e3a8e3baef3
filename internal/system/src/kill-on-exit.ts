import type { ChildProcess } from "node:child_process"

/**
 * Each line on the watcher's stdin lists the process groups that are running. The system closes that pipe however this
 * process ends, and the watcher then kills the groups of the last line.
 */
const SCRIPT = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'

const groups = new Set<number>()
/** One watcher serves every call, because starting it costs as much as a short command does. */
let watcher: ChildProcess | undefined

function startWatcher(): ChildProcess {
  const shell = process
    .getBuiltinModule("node:child_process")
    .spawn("/bin/sh", ["-c", SCRIPT], { cwd: "/", detached: true, stdio: ["pipe", "ignore", "ignore"] })
  function forget(): void {
    if (watcher === shell) watcher = undefined
  }
  shell.on("error", forget).on("exit", forget).unref()
  shell.stdin?.on("error", forget)
  return shell
}

function sendGroups(): void {
  watcher ??= startWatcher()
  watcher.stdin?.write(`${[...groups].join(" ")}\n`)
}

/**
 * Kills a process group if this process dies first, even by `kill -9`. It takes effect on the next turn of the event
 * loop, when Bun flushes the pipe. Returns a function that cancels it.
 */
export function killOnExit(group: number): () => void {
  if (process.platform === "win32") return () => {}
  groups.add(group)
  sendGroups()
  return function forgetGroup() {
    groups.delete(group)
    sendGroups()
  }
}

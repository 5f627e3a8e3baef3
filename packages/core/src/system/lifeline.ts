import type { ChildProcess } from "node:child_process"

/** Each line lists the groups that are running. The system closes the pipe however we end, and the last list is killed. */
const SCRIPT = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'

const groups = new Set<number>()
/** One serves every call, because starting it costs as much as a short command does. */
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

function tell(): void {
  watcher ??= startWatcher()
  watcher.stdin?.write(`${[...groups].join(" ")}\n`)
}

/**
 * Has a process group killed if we die with no chance to do so, as on a signal. It holds from the next turn of the event
 * loop, when Bun flushes the pipe. Returns the undo.
 */
export function tieToUs(group: number): () => void {
  if (process.platform === "win32") return () => {}
  groups.add(group)
  tell()
  return function untie() {
    groups.delete(group)
    tell()
  }
}

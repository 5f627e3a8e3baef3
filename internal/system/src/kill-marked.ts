import { spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync } from "node:fs"

interface ProcessInfo {
  pid: number
  parent: number
  group: number
  marked: boolean
}

function isMarked(pid: string, mark: string): boolean {
  try {
    return readFileSync(`/proc/${pid}/environ`).includes(`${mark}=`)
  } catch {
    // The process belongs to another user, or hides its memory as `ssh-agent` does.
    return false
  }
}

function listProcesses(mark: string): ProcessInfo[] {
  if (process.platform !== "linux") {
    const { stdout } = spawnSync("ps", ["-axEww", "-o", "pid=,ppid=,pgid=,command="], {
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    })
    return (stdout ?? "").split("\n").map((line) => {
      const [pid, parent, group] = line.trim().split(/\s+/, 3)
      return { pid: Number(pid), parent: Number(parent), group: Number(group), marked: line.includes(`${mark}=`) }
    })
  }
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const stat = readFileSync(`/proc/${pid}/stat`, "latin1")
        const [, state, parent, group] = stat.slice(stat.lastIndexOf(")")).split(" ")
        if (state === "Z") return []
        return { pid: Number(pid), parent: Number(parent), group: Number(group), marked: isMarked(pid, mark) }
      } catch {
        // The process has exited.
        return []
      }
    })
}

/** The marked processes, the members of `groups`, and their descendants. `groups` is set to the groups that they lead. */
export function findTargets(all: ProcessInfo[], groups: Set<number>): Set<number> {
  const targets = new Set(all.filter(({ marked, group }) => marked || groups.has(group)).map(({ pid }) => pid))
  for (const pid of targets) for (const child of all) if (child.parent === pid) targets.add(child.pid)
  // The id of a group that has emptied can be given to somebody else's.
  for (const id of groups) if (!all.some(({ group }) => group === id)) groups.delete(id)
  for (const { pid, group } of all) if (pid === group && targets.has(pid)) groups.add(group)
  return targets
}

const knownGroups = new Set<number>()

/** macOS hides the environment of Apple's programs, such as its shells, so their groups are noted before they can be orphaned. */
export function watchMarked(mark: string): void {
  if (process.platform === "darwin") setInterval(() => findTargets(listProcesses(mark), knownGroups), 1000).unref()
}

const PR_SET_CHILD_SUBREAPER = 36
const WNOHANG = 1

/**
 * A daemon can lose the mark, by `env -i` or by writing its title over its environment as Redis does. On Linux this makes each
 * orphan among our descendants our own child, so that it is still found. It returns what clears away those that have exited.
 */
export function adoptOrphans(): ((except?: number) => void) | undefined {
  if (process.platform !== "linux" || !process.versions.bun) return undefined
  // Musl takes this name for itself too.
  const { prctl, waitpid } = (process.getBuiltinModule("bun:ffi") as typeof import("bun:ffi")).dlopen("libc.so.6", {
    prctl: { args: ["int", "u64"], returns: "int" },
    waitpid: { args: ["int", "ptr", "int"], returns: "int" },
  }).symbols
  const children = `/proc/self/task/${process.pid}/children`
  if (!existsSync(children)) return undefined
  prctl(PR_SET_CHILD_SUBREAPER, 1)
  return function reap(except) {
    for (const pid of readFileSync(children, "latin1").split(" ").map(Number))
      if (pid && pid !== except) waitpid(pid, null, WNOHANG)
  }
}

/**
 * Kills every process that has the variable `mark`, the children of `supervisor`, and their descendants. A process group would
 * not do: OpenCode gives each shell command its own, and a command can leave a daemon behind.
 */
export function killMarked(mark: string, supervisor?: number): void {
  if (process.platform === "win32") return
  // A process may fork between the listing and the kill.
  for (let round = 0; round < 10; round++) {
    const all = listProcesses(mark)
    // Elsewhere the supervisor adopts no orphans, and its `ps` would be among its children.
    if (process.platform === "linux") for (const each of all) each.marked ||= each.parent === supervisor
    const targets = findTargets(all, knownGroups)
    if (targets.size === 0) return
    for (const pid of targets) {
      try {
        process.kill(pid, "SIGKILL")
      } catch {
        // The process has already exited.
      }
    }
  }
}

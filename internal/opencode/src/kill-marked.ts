import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"

interface ProcessInfo {
  pid: number
  parent: number
  group: number
  marked: boolean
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
        const [, , parent = 0, group = 0] = stat.slice(stat.lastIndexOf(")")).split(" ").map(Number)
        return { pid: Number(pid), parent, group, marked: readFileSync(`/proc/${pid}/environ`).includes(`${mark}=`) }
      } catch {
        // The process has exited, or belongs to another user.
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

/**
 * Kills every process that has the variable `mark`, and their descendants. A process group would not do: OpenCode gives
 * each shell command its own, and a command can leave a daemon behind.
 */
export function killMarked(mark: string): void {
  // A process may fork between the listing and the kill.
  for (let round = 0; round < 10; round++) {
    const targets = findTargets(listProcesses(mark), knownGroups)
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

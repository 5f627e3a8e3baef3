import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"

interface ProcessInfo {
  pid: number
  parent: number
  marked: boolean
}

function listProcesses(mark: string): ProcessInfo[] {
  if (process.platform !== "linux") {
    const { stdout } = spawnSync("ps", ["-axEww", "-o", "pid=,ppid=,command="], {
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    })
    return (stdout ?? "").split("\n").map((line) => {
      const [pid, parent] = line.trim().split(/\s+/, 2)
      return { pid: Number(pid), parent: Number(parent), marked: line.includes(`${mark}=`) }
    })
  }
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const stat = readFileSync(`/proc/${pid}/stat`, "latin1")
        const parent = Number(stat.slice(stat.lastIndexOf(")")).split(" ")[2])
        return { pid: Number(pid), parent, marked: readFileSync(`/proc/${pid}/environ`).includes(`${mark}=`) }
      } catch {
        // The process has exited, or belongs to another user.
        return []
      }
    })
}

/**
 * Kills every process that has the variable `mark`, and their descendants. A process group would not do: OpenCode gives
 * each shell command its own, and a command can leave a daemon behind.
 */
export function killMarked(mark: string): void {
  // A process may fork between the listing and the kill.
  for (let round = 0; round < 10; round++) {
    const all = listProcesses(mark)
    const targets = new Set(all.filter(({ marked }) => marked).map(({ pid }) => pid))
    for (const pid of targets) for (const child of all) if (child.parent === pid) targets.add(child.pid)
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

import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"

interface Running {
  pid: number
  parent: number
  marked: boolean
}

function listProcesses(mark: string): Running[] {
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
        // It has ended, or is somebody else's.
        return []
      }
    })
}

/**
 * Kills every process that has the variable `mark`, and their descendants. A process group would not do: OpenCode gives
 * each shell command its own, and a command can leave a daemon behind.
 */
export function sweep(mark: string): void {
  // A process may fork between the listing and the kill.
  for (let round = 0; round < 10; round++) {
    const all = listProcesses(mark)
    const doomed = new Set(all.filter(({ marked }) => marked).map(({ pid }) => pid))
    for (const pid of doomed) for (const child of all) if (child.parent === pid) doomed.add(child.pid)
    if (doomed.size === 0) return
    for (const pid of doomed) {
      try {
        process.kill(pid, "SIGKILL")
      } catch {
        // It has already gone.
      }
    }
  }
}

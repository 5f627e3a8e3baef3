import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import type { Readable } from "node:stream"
import type { Env } from "./folders.ts"
import { killOnExit } from "./kill-on-exit.ts"

export interface ProcessOptions {
  cwd?: string
  /** The child's whole environment. Default: ours. */
  env?: Env
  stdin?: string
  timeoutMs: number
  signal?: AbortSignal
  /** How much of each stream is kept. Default: 1 MiB. */
  maxBytes?: number
  /** Which end of a longer stream is kept. Default: the start. */
  keep?: "start" | "end"
  /** How stdout becomes text. Default: UTF-8. */
  encoding?: BufferEncoding
}

export interface ProcessResult {
  /** `null` when a signal ended the process. */
  exitCode: number | null
  stdout: string
  stderr: string
  timedOut: boolean
  truncated: boolean
}

/** Spawn options that let `killTree` reach all that a child starts. On Windows a detached PowerShell runs nothing, and exits 0. */
export function ownGroup(platform: string = process.platform): { detached: boolean; windowsHide: true } {
  return { detached: platform !== "win32", windowsHide: true }
}

/** Signals a child that was spawned with `ownGroup`, and all that it has started. */
export function killTree(pid: number, signal: NodeJS.Signals = "SIGKILL"): void {
  try {
    if (process.platform !== "win32") process.kill(-pid, signal)
    else
      process
        .getBuiltinModule("node:child_process")
        .spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"], { windowsHide: true })
  } catch {
    // The process has already exited.
  }
}

function collect(
  stream: Readable,
  limit: number,
  keep: "start" | "end",
  encoding?: BufferEncoding,
): () => { text: string; cut: boolean } {
  const chunks: Buffer[] = []
  let kept = 0
  let seen = 0
  stream.on("data", (chunk: Buffer) => {
    seen += chunk.length
    if (keep === "start" && kept >= limit) return
    chunks.push(chunk)
    kept += chunk.length
    while (keep === "end" && kept - (chunks[0] as Buffer).length >= limit) kept -= (chunks.shift() as Buffer).length
  })
  return () => {
    const bytes = Buffer.concat(chunks)
    return {
      text: (keep === "start" ? bytes.subarray(0, limit) : bytes.subarray(-limit)).toString(encoding),
      cut: seen > limit,
    }
  }
}

/**
 * Runs a program with no shell in between. Its whole process group ends with it, at the deadline, on `signal`, or when this
 * process ends, so that no child outlives the call or holds its pipes. Rejects only when the program cannot start.
 */
export function runProcess(argv: readonly [string, ...string[]], options: ProcessOptions): Promise<ProcessResult> {
  const { cwd, env, signal, maxBytes = 1024 * 1024, keep = "start" } = options
  return new Promise((resolve, reject) => {
    const child = process
      .getBuiltinModule("node:child_process")
      .spawn(argv[0], argv.slice(1), { cwd, env, ...ownGroup() })
    child.on("error", reject)
    const { pid } = child
    if (pid === undefined) return

    const cancelKillOnExit = killOnExit(pid)
    const stdout = collect(child.stdout, maxBytes, keep, options.encoding)
    const stderr = collect(child.stderr, maxBytes, keep)
    const kill = (): void => killTree(pid)
    let timedOut = false
    let timer = setTimeout(() => {
      timedOut = true
      kill()
    }, options.timeoutMs)
    signal?.addEventListener("abort", kill)
    process.once("exit", kill)
    if (signal?.aborted) kill()

    // A program may exit without reading its input.
    child.stdin.on("error", () => {})
    child.stdin.end(options.stdin)

    function finish(): void {
      clearTimeout(timer)
      signal?.removeEventListener("abort", kill)
      process.off("exit", kill)
      child.stdout.destroy()
      child.stderr.destroy()
      const [out, err] = [stdout(), stderr()]
      resolve({ exitCode: child.exitCode, stdout: out.text, stderr: err.text, timedOut, truncated: out.cut || err.cut })
    }
    child.on("close", finish)
    child.on("exit", () => {
      clearTimeout(timer)
      // Windows has no group to outlive the process, and may already have given its id to another.
      if (process.platform !== "win32") kill()
      cancelKillOnExit()
      // A daemon that left the group may hold the pipes for ever.
      timer = setTimeout(finish, 250)
    })
  })
}

/** The program that one of npm's `.cmd` files starts. The file itself could only be run through a shell. */
function shimTarget(shim: string): string[] {
  const target = existsSync(shim) && /"%~?dp0%?\\([^"]+\.exe)"\s+%\*/i.exec(readFileSync(shim, "utf8"))?.[1]
  return target ? [join(dirname(shim), ...target.split("\\"))] : []
}

/** The first program called `name` on the PATH. */
export function findProgram(name: string, env: Env, platform: string = process.platform): string | undefined {
  const windows = platform === "win32"
  // Windows ignores the case of a variable's name, but a copy of its environment does not.
  const path = windows ? Object.entries(env).find(([key]) => key.toUpperCase() === "PATH")?.[1] : env.PATH
  return (path ?? "")
    .split(windows ? ";" : ":")
    .filter(Boolean)
    .map((folder) => join(windows ? folder.replaceAll('"', "") : folder, name))
    .flatMap((file) => (windows ? [`${file}.exe`, ...shimTarget(`${file}.cmd`)] : [file]))
    .find((file) => existsSync(file))
}

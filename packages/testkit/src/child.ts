import { spawn } from "node:child_process"

export interface Exit {
  exitCode: number | null
  stdout: string
  stderr: string
}

export interface Child {
  pid: number
  /** What it has printed so far. */
  output: { stdout: string; stderr: string }
  exited: Promise<Exit>
  /** Signals its whole process group, and waits for it to end. Default: SIGKILL. */
  kill(signal?: NodeJS.Signals): Promise<Exit>
}

export interface ChildOptions {
  cwd: string
  env: Record<string, string | undefined>
  stdin?: string
}

const alive = new Set<Child>()
process.on("exit", () => {
  for (const child of alive) void child.kill()
})

export function startChild([program, ...args]: readonly string[], { cwd, env, stdin }: ChildOptions): Child {
  // OpenCode believes PWD over the real working directory.
  const running = spawn(program as string, args, { cwd, env: { ...env, PWD: cwd }, detached: true })
  const output = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) {
    running[name].setEncoding("utf8").on("data", (text: string) => {
      output[name] += text
    })
  }
  running.stdin.on("error", () => {}).end(stdin)
  const child: Child = {
    pid: running.pid as number,
    output,
    exited: new Promise<Exit>((resolve, reject) => {
      const finish = (): void => resolve({ exitCode: running.exitCode, ...output })
      // A grandchild may keep the pipes open after the child has gone.
      running
        .on("error", reject)
        .on("close", finish)
        .on("exit", () => setTimeout(finish, 500).unref())
    }).finally(() => alive.delete(child)),
    kill(signal = "SIGKILL") {
      if (alive.has(child) && running.exitCode === null && running.signalCode === null) process.kill(-child.pid, signal)
      return child.exited
    },
  }
  alive.add(child)
  return child
}

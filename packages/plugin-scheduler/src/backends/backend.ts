import { type Env, messageOf, runProcess } from "@agent-perks/system"
import { launcherFile } from "../launcher.ts"

/** Everything that the system's scheduler is told about a job. It holds no prompt, name or credential. */
export interface Timer {
  id: string
  /** The minutes of every hour at which the timer fires. */
  minutes: number[]
  /** After this long the system may kill a tick that has hung despite its own timeouts. */
  limitSeconds: number
}

export interface Backend {
  /** Adds the job's timer, or replaces it. */
  install(env: Env, timer: Timer): Promise<void>
  remove(env: Env, id: string): Promise<void>
  /** The ids of the jobs that have a timer here, whether or not they still exist. */
  installed(env: Env): string[]
  /** Explains why the job's timer will not fire. It returns nothing if the timer works. */
  findProblem(env: Env, id: string): Promise<string | undefined>
  /** Lists the conditions, such as a logout, under which a working timer stops firing. */
  caveats?(env: Env, directory: string): Promise<string[]>
}

/** The job ids in these lines or file names. */
export const idsIn = (texts: string[], pattern: RegExp): string[] =>
  texts.flatMap((text) => pattern.exec(text)?.[1] ?? [])

export function tickArgv(env: Env, id: string): string[] {
  const file = launcherFile(env)
  if (/[\p{Cc}\\]/u.test(file))
    throw new Error(`A timer cannot use a path with a line break or a backslash: ${JSON.stringify(file)}`)
  return ["/bin/sh", file, "tick", id]
}

/** Runs a program, and returns a failure in `error` instead of throwing it. */
export async function tryExec(env: Env, ...argv: [string, ...string[]]): Promise<{ stdout: string; error?: string }> {
  try {
    const { exitCode, stdout, stderr } = await runProcess(argv, { timeoutMs: 20_000, env })
    const output = (stderr || stdout).trim() || `exit code ${exitCode}`
    return { stdout, error: exitCode === 0 ? undefined : `${argv.slice(0, 3).join(" ")}: ${output}` }
  } catch (error) {
    return { stdout: "", error: messageOf(error) }
  }
}

export async function exec(env: Env, ...argv: [string, ...string[]]): Promise<void> {
  const { error } = await tryExec(env, ...argv)
  if (error) throw new Error(error)
}

import { messageOf, runProcess } from "@agent-perks/system"
import { launcherFile } from "../launcher.ts"

/** All that the system is told about a job. There is no prompt, name or key in it. */
export interface Alarm {
  id: string
  /** Minutes of every hour. */
  minutes: number[]
  /** A backstop, for a tick that hangs in spite of its own deadlines. */
  limitSeconds: number
}

export interface Backend {
  /** Adds the job's entries, or replaces them. */
  install(alarm: Alarm): Promise<void>
  /** Removes the job's entries, and no others. */
  remove(id: string): Promise<void>
  /** Why the system will not wake this job, if it will not. */
  obstacle(id: string): Promise<string | undefined>
  /** When it will not, although it does now. */
  caveats?(directory: string): Promise<string[]>
}

export function tickArgv(id: string): string[] {
  const file = launcherFile()
  if (/[\p{Cc}\\]/u.test(file))
    throw new Error(`A timer cannot name a path with a line break or a backslash: ${JSON.stringify(file)}`)
  return ["/bin/sh", file, "tick", id]
}

/** Runs one of the system's programs. `error` is set unless it succeeded. */
export async function ask(...argv: [string, ...string[]]): Promise<{ stdout: string; error?: string }> {
  try {
    const { exitCode, stdout, stderr } = await runProcess(argv, { timeoutMs: 20_000, env: process.env })
    const said = (stderr || stdout).trim() || `exit code ${exitCode}`
    return { stdout, error: exitCode === 0 ? undefined : `${argv.slice(0, 3).join(" ")}: ${said}` }
  } catch (error) {
    return { stdout: "", error: messageOf(error) }
  }
}

export async function insist(...argv: [string, ...string[]]): Promise<void> {
  const { error } = await ask(...argv)
  if (error) throw new Error(error)
}

// OpenCode as a program: finding it, asking it questions from outside, and starting a private one.

import { basename } from "node:path"
import { type Env, findProgram, runProcess } from "@agent-perks/system"
import type { PrivateHost } from "./types.ts"
import { retryOnDatabaseRace } from "./v1/database-race.ts"
import type { ServerOptions } from "./v1/server.ts"

/** The releases that the tests run on. */
export const TESTED_VERSIONS: readonly string[] = ["1.18.33", "1.19.5"]

export const NOT_INSTALLED = "OpenCode is not on the PATH. Install it, or set PERKS_HOST_BIN to its path."

/** The OpenCode to start: `PERKS_HOST_BIN`, else the one that we run inside, else one on the PATH. */
export function findHostBinary(env: Env): string | undefined {
  if (env.PERKS_HOST_BIN) return env.PERKS_HOST_BIN
  if (/^\.?(opencode|tfcode)/.test(basename(process.execPath))) return process.execPath
  return findProgram("opencode", env) ?? findProgram("tfcode", env)
}

/** What an installed OpenCode knows in one project and environment. */
export interface Installation {
  version(): Promise<string | undefined>
  /** Each as `provider/model`. */
  models(): Promise<string[]>
  agents(): Promise<string[]>
}

export function inspectInstallation(binary: string, directory: string, env: Env): Installation {
  const linesOf = (...args: string[]): Promise<string[]> =>
    retryOnDatabaseRace(async () => {
      // OpenCode believes PWD over its real working directory.
      const options = { cwd: directory, env: { ...env, PWD: directory, BUN_BE_BUN: undefined }, timeoutMs: 60_000 }
      const { exitCode, stdout, stderr } = await runProcess([binary, ...args], options)
      if (exitCode !== 0) throw new Error(`\`opencode ${args.join(" ")}\` fails: ${stderr.trim().slice(-500)}`)
      return stdout.split("\n").map((line) => line.trim())
    })
  return {
    version: async () => /\d+\.\d+\.\d+/.exec((await linesOf("--version")).join())?.[0],
    models: () => linesOf("models"),
    agents: async () => (await linesOf("agent", "list")).flatMap((line) => /^(.+) \(\w+\)$/.exec(line)?.[1] ?? []),
  }
}

export async function startPrivateHost(options: Omit<ServerOptions, "binary">): Promise<PrivateHost> {
  const binary = findHostBinary(options.env)
  if (!binary) throw new Error(NOT_INSTALLED)
  const { startServer } = await import("./v1/server.ts")
  return retryOnDatabaseRace(() => startServer({ ...options, binary }))
}

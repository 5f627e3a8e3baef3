// OpenCode as a program: finding it, asking it questions from outside, and starting a private one.

import { basename, dirname } from "node:path"
import { readPackageJson } from "@agent-perks/config"
import { type Env, entryUrl, findProgram, realTarget, runProcess, untilAborted } from "@agent-perks/system"
import { hasPrice } from "./agents.ts"
import type { PrivateHost, ServerOptions } from "./types.ts"
import { retryOnDatabaseRace } from "./v1/database-race.ts"

export * from "./private-host/offline.ts"

/** The releases that the tests run on. */
export const TESTED_VERSIONS: readonly string[] = ["1.18.33", "1.19.5", "2.2.5"]

export const NOT_INSTALLED = "OpenCode is not on the PATH. Install it, or set PERKS_HOST_BIN to its path."

/** The OpenCode to start: `PERKS_HOST_BIN`, else the one that we run inside, else one on the PATH. */
export function findHostBinary(env: Env): string | undefined {
  if (env.PERKS_HOST_BIN) return env.PERKS_HOST_BIN
  if (/^\.?(opencode|tfcode)/.test(basename(process.execPath))) return process.execPath
  return findProgram("opencode", env) ?? findProgram("tfcode", env)
}

export interface Model {
  /** `provider/model`. */
  name: string
  priced: boolean
}

/** What an installed OpenCode knows in one project and environment. */
export interface Installation {
  version(): Promise<string | undefined>
  models(): Promise<Model[]>
  agents(): Promise<string[]>
}

/** OpenCode 1 prints each model's name on a line, and then the model as indented JSON. */
function parseModels(lines: string[]): Model[] {
  return [...lines.join("\n").matchAll(/^(\S+\/.+)(?:\n(\{\n[\s\S]*?\n\}))?$/gm)].map(([, name = "", json = "{}"]) => ({
    name,
    priced: hasPrice(JSON.parse(json).cost),
  }))
}

export function inspectInstallation(binary: string, directory: string, env: Env): Installation {
  const linesOf = (...args: string[]): Promise<string[]> =>
    retryOnDatabaseRace(async () => {
      const timeoutMs = args[0] === "--version" ? 10_000 : 60_000
      // OpenCode believes PWD over its real working directory.
      const options = {
        cwd: directory,
        env: { ...env, PWD: directory, BUN_BE_BUN: undefined },
        timeoutMs,
        maxBytes: 2 ** 26,
      }
      const { exitCode, stdout, stderr } = await runProcess([binary, ...args], options)
      if (exitCode !== 0) throw new Error(`\`opencode ${args.join(" ")}\` fails: ${stderr.trim().slice(-500)}`)
      return stdout.split("\n").map((line) => line.trimEnd())
    })
  /** OpenCode 2 has no command that lists agents, and its `models` would start the background service. */
  async function ask<Answer>(
    question: (host: PrivateHost) => Promise<Answer>,
    ofVersion1: () => Promise<Answer>,
  ): Promise<Answer> {
    if (!isVersion2(await versionOf(binary, { directory, env }))) return ofVersion1()
    const signal = AbortSignal.timeout(60_000)
    const plugins = [entryUrl(import.meta.url, "./private-host/answering-plugin.ts").href]
    const host = await startPrivateHost({ directory, env: { ...env, PERKS_HOST_BIN: binary }, signal, plugins })
    return untilAborted(Promise.race([host.load(() => {}).then(() => question(host)), host.exited]), signal).finally(
      host.stop,
    )
  }
  return {
    version: async () => /\d+\.\d+\.\d+/.exec((await linesOf("--version")).join())?.[0],
    models: () =>
      ask(
        async (host) => {
          const unpriced = await host.unpricedModels()
          return (await host.models()).map((name) => ({ name, priced: !unpriced.includes(name) }))
        },
        async () => parseModels(await linesOf("models", "--verbose")),
      ),
    agents: () =>
      ask(
        async (host) => (await host.agents()).map(({ name }) => name),
        async () => (await linesOf("agent", "list")).flatMap((line) => /^(.+) \(\w+\)$/.exec(line)?.[1] ?? []),
      ),
  }
}

export const isVersion2 = (version: string | undefined): boolean => Number.parseInt(version ?? "1", 10) >= 2

async function versionOf(
  binary: string,
  { directory, env }: Pick<ServerOptions, "directory" | "env">,
): Promise<string | undefined> {
  // Asking takes up to a third of a second, so the version of a binary from npm is read from its package.
  const { name = "", version } = readPackageJson(dirname(dirname(realTarget(binary)))) ?? {}
  if (/^(opencode-ai$|@opencode\/cli)/.test(name)) return version
  // A binary that cannot answer will not start either, and that error says more.
  return inspectInstallation(binary, directory, env)
    .version()
    .catch(() => undefined)
}

/** An OpenCode that is about to be started. */
export interface Release {
  binary: string
  version: string | undefined
}

/** `approve` may reject, and then nothing is started. */
export async function startPrivateHost(
  options: Omit<ServerOptions, "binary">,
  approve?: (release: Release) => Promise<void>,
): Promise<PrivateHost> {
  const binary = findHostBinary(options.env)
  if (!binary) throw new Error(NOT_INSTALLED)
  const version = await versionOf(binary, options)
  await approve?.({ binary, version })
  const { startServer } = await (isVersion2(version) ? import("./v2/server.ts") : import("./v1/server.ts"))
  const host = await retryOnDatabaseRace(() => startServer({ ...options, binary }))

  /** OpenCode works in a session's own folder, which could be the user's checkout and not the run's clone. */
  async function refuseElsewhere(sessionID: string): Promise<void> {
    const { directory } = await host.session(sessionID)
    if (!directory || realTarget(directory) !== realTarget(options.directory))
      throw new Error(
        `The session ${sessionID} works in ${directory ?? "a folder that OpenCode does not name"}, and not in this run's folder, ${options.directory}.`,
      )
  }
  return {
    ...host,
    prompt: (id, message) => refuseElsewhere(id).then(() => host.prompt(id, message)),
    runCommand: (id, call) => refuseElsewhere(id).then(() => host.runCommand(id, call)),
  }
}

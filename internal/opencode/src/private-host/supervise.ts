import { spawn } from "node:child_process"
import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"
import { dirname } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { entryUrl, messageOf, plain, untilAborted, withDeadline } from "@agent-perks/system"
import { killMarked } from "@agent-perks/system/kill-marked"
import { holdReloads } from "../reload-holds.ts"
import type { PrivateHost, ServerOptions } from "../types.ts"
import { databaseFile } from "../v2/database.ts"
import { lockMark, newMark } from "./leftovers.ts"

type Options = Pick<ServerOptions, "binary" | "directory" | "env" | "afterKill" | "signal"> & {
  onLine?(line: string): void
}

/** OpenCode says where it listens in words, or with `--stdio` in JSON. */
const LISTENING = /(?:listening on |^\{"url":")(http:[^\s"]+)/

const LISTEN_TIMEOUT_MS = 45_000

/** The lines that are left out of the error about an early exit. */
const NOISE = /^(timestamp=\S+ level=(INFO|DEBUG|WARN) |\{"url")/

/** Both lines log this when they cannot write their database. OpenCode 2 then sends no event, so its turn would never end. */
const DISK_FAILURE = /^timestamp=\S+ level=ERROR .*SqlError.*SQLiteError: (database or disk is full|disk I\/O error)/

/** Port 0 would not do, because OpenCode then takes its default port, which the user's own server may need. */
export async function freePort(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return String(port)
}

/**
 * Starts `opencode serve` on loopback under `supervisor.ts`, so that it and all that it starts end with this process, however that
 * ends. If it exits, stays silent or is no longer wanted before it listens, this ends it and throws.
 */
export async function supervise(
  flags: string[],
  options: Options,
): Promise<Pick<PrivateHost, "exited" | "stop"> & { url: string }> {
  const { binary, directory, env, signal } = options
  const argv = [binary, "serve", "--hostname", "127.0.0.1", "--print-logs", ...flags]
  const mark = newMark()
  // Only a host that does a run's work has an `afterKill`, and no other starts commands.
  const unlock = options.afterKill ? lockMark(env, mark) : undefined
  const script = fileURLToPath(entryUrl(import.meta.url, "./supervisor.ts"))
  const supervisor = spawn(process.execPath, [script, mark, directory, options.afterKill ?? "", ...argv], {
    // Bun would read the project's .env and bunfig.toml if it started there.
    cwd: dirname(script),
    detached: true,
    windowsHide: true,
    // Inside OpenCode, `execPath` is OpenCode itself. These variables make it act as the Bun or Node that it is built on.
    env: { ...env, BUN_BE_BUN: "1", ELECTRON_RUN_AS_NODE: "1", PWD: directory },
  })
  supervisor.stdin.on("error", () => {})

  let output = ""
  const listening = Promise.withResolvers<string>()
  const broken = Promise.withResolvers<never>()
  for (const input of [supervisor.stdout, supervisor.stderr]) {
    createInterface({ input }).on("line", (line) => {
      if (!NOISE.test(line)) output = `${output}\n${line}`.slice(-2000)
      options.onLine?.(line)
      const [, url] = LISTENING.exec(line) ?? []
      if (url) listening.resolve(url)
      const [, failure] = DISK_FAILURE.exec(line) ?? []
      if (!failure) return
      broken.reject(new Error(`OpenCode cannot write to ${databaseFile(env)}: ${failure}. Check the free space there.`))
      void stop()
    })
  }
  const ended = once(supervisor, "exit").then(() => {
    // The supervisor cleans up by itself, unless it was killed.
    if (supervisor.signalCode) killMarked(mark)
    unlock?.()
  })
  const endedEarly = ended.then(async (): Promise<never> => {
    // The last output can arrive just after the exit.
    await sleep(50)
    throw new Error(`OpenCode (${binary}) ended early. ${plain(output).trim()}`.trim())
  })
  const exited = Promise.race([broken.promise, endedEarly])
  exited.catch(() => {})
  // A reload would dispose of the plugin that started this server, which would end its run.
  holdReloads(ended)

  async function stop(): Promise<void> {
    supervisor.stdin.end("stop")
    await ended.catch(() => {})
  }

  const silent = `OpenCode (${binary}) did not listen within ${LISTEN_TIMEOUT_MS / 1000} s.`
  try {
    const ready = withDeadline(Promise.race([listening.promise, exited]), LISTEN_TIMEOUT_MS, silent)
    return { exited, stop, url: await untilAborted(ready, signal) }
  } catch (error) {
    await stop()
    throw messageOf(error) === silent ? new Error(`${silent} ${plain(output).trim()}`.trim()) : error
  }
}

import { spawn } from "node:child_process"
import { once } from "node:events"
import { statSync } from "node:fs"
import { type IncomingMessage, request } from "node:http"
import { type AddressInfo, createServer } from "node:net"
import { dirname } from "node:path"
import { text as readBody } from "node:stream/consumers"
import { fileURLToPath } from "node:url"
import { stripVTControlCharacters } from "node:util"
import { holdReloads } from "@agent-perks/builtin"
import { parseDocument } from "@agent-perks/config"
import type { Event } from "@agent-perks/core"
import { findHostBinary } from "@agent-perks/opencode"
import { type Env, entryUrl, messageOf } from "@agent-perks/system"
import { sweep } from "./sweep.ts"

export interface PrivateHost {
  /** Resolves once it listens. */
  ready: Promise<void>
  /** Rejects, with its last words, when it ends. */
  gone: Promise<never>
  call(method: "GET" | "POST" | "PATCH", path: string, body?: object): Promise<unknown>
  listen(hear: (event: Event) => void): Promise<void>
  /** Resolves when it and everything that it started have gone. */
  stop(): Promise<void>
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

/** OpenCode adds the plugins of its inline config to the user's, so no file has to change. */
function withPlugins(env: Env, plugins: string[]): string {
  const { data } = parseDocument("OPENCODE_CONFIG_CONTENT", env.OPENCODE_CONFIG_CONTENT ?? "", true)
  return JSON.stringify({
    ...data,
    plugin: [data.plugin ?? [], plugins, [entryUrl(import.meta.url, "./companion.ts").href]].flat(),
  })
}

function explain(status: number | undefined, body: string): string {
  try {
    const error = JSON.parse(body)
    return error.data?.issues ? JSON.stringify(error.data) : messageOf(error)
  } catch {
    return `OpenCode answered ${status} ${body}`
  }
}

/** Starts `opencode serve` on loopback, with a password that only this process knows. */
export async function startPrivateHost(directory: string, env: Env, plugins: string[]): Promise<PrivateHost> {
  const binary = findHostBinary(env)
  if (!binary) throw new Error("OpenCode is not on the PATH. Install it, or set PERKS_HOST_BIN to its path.")
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${directory} is not a folder`)
  const [port, password] = [await freePort(), crypto.randomUUID()]
  const mark = `PERKS_RUN_${crypto.randomUUID().replaceAll("-", "")}`
  const script = fileURLToPath(entryUrl(import.meta.url, "./warden.ts"))
  const argv = [script, mark, directory, binary, "serve", "--hostname", "127.0.0.1", "--port", String(port)]
  const warden = spawn(process.execPath, argv, {
    // Bun would read the project's .env and bunfig.toml if it started there.
    cwd: dirname(script),
    detached: true,
    windowsHide: true,
    env: {
      ...env,
      BUN_BE_BUN: "1",
      ELECTRON_RUN_AS_NODE: "1",
      PWD: directory,
      OPENCODE_SERVER_USERNAME: "opencode",
      OPENCODE_SERVER_PASSWORD: password,
      OPENCODE_CONFIG_CONTENT: withPlugins(env, plugins),
    },
  })
  warden.stdin.on("error", () => {})

  let output = ""
  const listening = Promise.withResolvers<void>()
  for (const stream of [warden.stdout, warden.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text).slice(-2000)
      if (output.includes("listening on")) listening.resolve()
    })
  }
  const exited = once(warden, "exit").then(() => {
    // The warden sweeps by itself, unless it was killed.
    if (warden.signalCode && process.platform !== "win32") sweep(mark)
  })
  const gone = exited.then(async (): Promise<never> => {
    await new Promise((resolve) => setTimeout(resolve, 50))
    throw new Error(`OpenCode (${binary}) ended early. ${stripVTControlCharacters(output).trim()}`.trim())
  })
  gone.catch(() => {})
  // The plugin that started this run would end it on being reloaded.
  holdReloads(exited)

  // Not fetch, which gives up on a long turn, and would send the password through a configured proxy.
  function send(method: string, path: string, body?: object): Promise<IncomingMessage> {
    const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}`, "content-type": "application/json" }
    return new Promise((resolve, reject) => {
      request({ host: "127.0.0.1", port, method, path, headers, agent: false }, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body))
    })
  }

  return {
    ready: listening.promise,
    gone,
    async call(method, path, body) {
      const response = await send(method, path, body)
      const text = await readBody(response)
      if ((response.statusCode ?? 500) >= 400) throw new Error(explain(response.statusCode, text))
      return text ? JSON.parse(text) : undefined
    },
    async listen(hear) {
      const stream = (await send("GET", "/global/event")).setEncoding("utf8").on("error", () => {})
      let rest = ""
      stream.on("data", (chunk: string) => {
        const lines = chunk.split("\n")
        lines[0] = rest + lines[0]
        rest = lines.pop() ?? ""
        for (const line of lines) {
          const event = line.startsWith("data: ") && JSON.parse(line.slice(6)).payload
          if (event?.properties) hear(event)
        }
      })
      await once(stream, "data")
    },
    async stop() {
      warden.stdin.end()
      await exited.catch(() => {})
    },
  }
}

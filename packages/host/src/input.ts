import type { PerksConfig } from "@agent-perks/config"
import type { Client, PluginInput } from "@agent-perks/core"

export interface LogEntry {
  service: string
  level: string
  message: string
}

export interface InputOptions extends Partial<Omit<PluginInput, "serverUrl">> {
  /** An OpenCode server, to which the default `client` then talks. */
  serverUrl?: URL | string
  /** Receives `client.app.log` when there is neither a `client` nor a `serverUrl`. Default: a line on stderr. */
  onLog?: (entry: LogEntry) => void
  /** Answers that same client's other calls. Default: HTTP 501. */
  onCall?: (request: Request) => Promise<Response>
}

const printLog = ({ service, level, message }: LogEntry): void => console.error(`[${service}] ${level}: ${message}`)

const refuseCall = async (): Promise<Response> =>
  Response.json({ message: "This call needs a server: pass client or serverUrl to createHost" }, { status: 501 })

async function defaultClient(
  { serverUrl, onLog = printLog, onCall = refuseCall }: InputOptions,
  directory: string,
): Promise<Client> {
  const { createOpencodeClient } = await import("@opencode-ai/sdk/client")
  if (serverUrl) return createOpencodeClient({ baseUrl: String(serverUrl).replace(/\/$/, ""), directory })
  return createOpencodeClient({
    baseUrl: "http://localhost",
    async fetch(request) {
      if (new URL(request.url).pathname !== "/log") return onCall(request)
      onLog(await request.json())
      return Response.json(true)
    },
  })
}

/** The context that plugins get, with a default for whatever the embedding program leaves out. */
export async function pluginInput(options: InputOptions, { directory, worktree }: PerksConfig): Promise<PluginInput> {
  return {
    directory,
    worktree,
    client: options.client ?? (await defaultClient(options, directory)),
    project: options.project ?? { id: "global", worktree, time: { created: Date.now() } },
    $: options.$ ?? (globalThis.Bun?.$ as unknown as PluginInput["$"]),
    serverUrl: new URL(options.serverUrl ?? "http://localhost:4096"),
    experimental_workspace: options.experimental_workspace ?? { register() {} },
  }
}

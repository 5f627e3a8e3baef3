import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { get } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { isOurs, type Listing } from "@agent-perks/config"
import { entryUrl, withDeadline } from "@agent-perks/system"
import { supervise } from "../supervise.ts"
import type { Api, PrivateHost, ServerOptions } from "../types.ts"
import { PASSWORD_VARIABLE, withPlugins } from "../variables.ts"
import { openChannel } from "./channel.ts"
import { isSkipped } from "./loading.ts"
import type { PrivatePlugin } from "./private-plugin.ts"
import { PRIVATE_SETTINGS } from "./private-settings.ts"

const API_CALLS = [
  ...["version", "session", "createSession", "addRules", "busySessions", "message", "prompt", "startTurn"],
  ...["addMessage", "runCommand", "compact", "abort", "answerPermission", "dismissQuestion"],
  ...["agents", "models", "unpricedModels", "skills", "commands"],
]

/** A private server would otherwise pause the goals that OpenCode 2's own `/goal` is running in the user's service. */
const WITHOUT_OWN_GOAL = "-opencode.goal"

/** OpenCode 2 loads a plugin only from a folder, so one is made for the run. */
function writePlugin(urls: string[], skipped: (Listing & { path: string })[]): string {
  const wanted: PrivatePlugin[] = [
    ...skipped.filter(isOurs).map(({ path, options }) => ({ url: pathToFileURL(path).href, options, unlessHub: true })),
    ...urls.map((url) => ({ url })),
  ]
  const folder = mkdtempSync(join(tmpdir(), "perks-run-"))
  const source = JSON.stringify(entryUrl(import.meta.url, "./private-plugin.ts").href)
  writeFileSync(
    join(folder, "index.js"),
    `export default (await import(${source})).privatePlugin(${JSON.stringify(wanted)})\n`,
  )
  return folder
}

/** Starts `opencode serve` on loopback, with a password that only this process knows, and waits until it listens. */
export async function startServer({
  binary,
  directory,
  env,
  plugins,
  listings = [],
  afterKill,
  signal,
}: ServerOptions): Promise<PrivateHost> {
  const password = crypto.randomUUID()
  const skipped = listings.filter(isSkipped)
  const isFile = (spec: string): boolean => spec.startsWith("file:")
  const folder = writePlugin(plugins.filter(isFile), skipped)
  const channel = await openChannel()
  const listening = Promise.withResolvers<string>()
  // With `--stdio`, shell commands do not inherit the password.
  const server = supervise([binary, "serve", "--stdio", "--hostname", "127.0.0.1", "--port", "0", "--print-logs"], {
    directory,
    afterKill,
    env: {
      ...withPlugins(env, [WITHOUT_OWN_GOAL, ...plugins.filter((spec) => !isFile(spec)), folder], PRIVATE_SETTINGS),
      ...channel.env,
      OPENCODE_PASSWORD: password,
      [PASSWORD_VARIABLE]: undefined,
    },
    onLine: (line) => void (line.startsWith('{"url"') && listening.resolve(JSON.parse(line).url)),
  })
  async function stop(): Promise<void> {
    await server.stop()
    channel.close()
    rmSync(folder, { recursive: true, force: true })
  }
  const url = await server.started(listening.promise, signal).catch(async (error) => {
    await stop()
    throw error
  })

  const api = Object.fromEntries(
    API_CALLS.map((name) => [name, (...args: unknown[]) => channel.call(name, ...args)]),
  ) as unknown as Api
  return {
    ...api,
    prompt: (id, message) => channel.call("takeOver", id).then(() => api.prompt(id, message)),
    runCommand: (id, call) => channel.call("takeOver", id).then(() => api.runCommand(id, call)),
    exited: server.exited,
    stop,
    async load(onEvent) {
      channel.onEvent = onEvent
      // The first request for a directory loads its plugins. `fetch` would send the password through a configured proxy.
      const options = { auth: `opencode:${password}`, agent: false }
      get(`${url}/api/plugin?location[directory]=${encodeURIComponent(directory)}`, options, (answer) =>
        answer.resume(),
      ).on("error", () => {})
      await withDeadline(channel.connected, 120_000, "OpenCode did not load the runner's plugin.")
      return (await channel.call("loadFailures", listings)) as string[]
    },
    call: channel.call,
    dispose: async () => void (await channel.call("dispose")),
  }
}

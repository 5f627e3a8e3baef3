import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { isOurs, type Listing } from "@agent-perks/config"
import { entryUrl, withDeadline } from "@agent-perks/system"
import { serveWithChannel } from "../private-host/channel.ts"
import type { Api, PrivateHost, ServerOptions } from "../types.ts"
import { withPlugins } from "../variables.ts"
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
  const source = JSON.stringify(entryUrl(import.meta.url, "./private-entry.ts").href)
  writeFileSync(
    join(folder, "index.js"),
    `export default (await import(${source})).privatePlugin(${JSON.stringify(wanted)})\n`,
  )
  return folder
}

export async function startServer(options: ServerOptions): Promise<PrivateHost> {
  const { directory, plugins, listings = [] } = options
  const isFile = (spec: string): boolean => spec.startsWith("file:")
  const folder = writePlugin(plugins.filter(isFile), listings.filter(isSkipped))
  const removeFolder = (): void => rmSync(folder, { recursive: true, force: true })
  const env = withPlugins(
    options.env,
    [WITHOUT_OWN_GOAL, ...plugins.filter((spec) => !isFile(spec)), folder],
    PRIVATE_SETTINGS,
  )
  // With `--stdio`, shell commands do not inherit the password.
  const channel = await serveWithChannel("OPENCODE_PASSWORD", ["--stdio", "--port", "0"], { ...options, env }).catch(
    (error) => {
      removeFolder()
      throw error
    },
  )

  const api = Object.fromEntries(
    API_CALLS.map((name) => [name, (...args: unknown[]) => channel.call(name, ...args)]),
  ) as unknown as Api
  return {
    ...api,
    prompt: (id, message) => channel.call("takeOver", id).then(() => api.prompt(id, message)),
    runCommand: (id, call) => channel.call("takeOver", id).then(() => api.runCommand(id, call)),
    exited: channel.exited,
    stop: () => channel.stop().then(removeFolder),
    async load(onEvent) {
      channel.onEvent = onEvent
      // The first request for a directory loads its plugins.
      const path = `/api/plugin?location[directory]=${encodeURIComponent(directory)}`
      channel.send("GET", path).then(
        (answer) => answer.resume(),
        () => {},
      )
      await withDeadline(channel.connected, 120_000, "OpenCode did not load the runner's plugin.")
      return (await channel.call("loadFailures", listings)) as string[]
    },
    call: channel.call,
    dispose: async () => void (await channel.call("dispose")),
  }
}

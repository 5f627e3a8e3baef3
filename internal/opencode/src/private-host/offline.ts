// An OpenCode that knows nothing of the user's settings and keys, and talks to a model on this machine alone.

import { join } from "node:path"
import type { Env } from "@agent-perks/system"
import type { ServerOptions } from "../types.ts"
import { hostArguments, hostName } from "../v2/names.ts"
import { freePort, supervise } from "./supervise.ts"

const DOWNLOADS = [
  "MODELS_FETCH",
  "FREE_MODELS",
  "AUTOUPDATE",
  "DEFAULT_PLUGINS",
  "LSP_DOWNLOAD",
  "CLAUDE_CODE",
  "EXTERNAL_SKILLS",
]

/** OpenCode 2 would otherwise look for models on three local ports. */
export const NO_LOCAL_PROBES: string[] = ["ollama", "lmstudio", "vllm"].map((name) => `-opencode.provider.${name}`)

/** Switches off OpenCode's downloads, and the settings that it would read from outside `home`. */
export const offlineVariables = (home: string): Record<string, string> => ({
  HOME: home,
  OPENCODE_TEST_MANAGED_CONFIG_DIR: join(home, "managed"),
  npm_config_offline: "true",
  ...Object.fromEntries(DOWNLOADS.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
})

/** Files that tell OpenCode 1 that a config folder needs no install, which otherwise delays each start. */
export function installedMarker(folder: string): Record<string, string> {
  const lock = { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } }
  return { [`${folder}/node_modules/.keep`]: "", [`${folder}/package-lock.json`]: JSON.stringify(lock) }
}

export interface OfflineSetup {
  env: Env
  /** By path from the home folder. */
  files: Record<string, string>
}

/** The model at `url` speaks chat completions, and a million tokens of its input cost a dollar. */
export function offlineSetup(home: string, url: string, isVersion2: boolean): OfflineSetup {
  const model = { limit: { context: 100_000_000, output: 32_000 }, cost: { input: 1, output: 1 } }
  const local = { npm: "@ai-sdk/openai-compatible", options: { baseURL: url, apiKey: "none" }, models: { model } }
  const config = {
    model: "local/model",
    enabled_providers: ["local"],
    provider: { local },
    plugin: isVersion2 ? NO_LOCAL_PROBES : [],
    permission: { external_directory: "allow" },
    lsp: false,
    formatter: false,
    snapshot: false,
  }
  return {
    env: {
      ...offlineVariables(home),
      USERPROFILE: home,
      // Nothing listens on the discard port, so any other download fails at once without leaving the machine.
      HTTPS_PROXY: "http://127.0.0.1:9",
    },
    files: { ".config/opencode/opencode.json": JSON.stringify(config), ...installedMarker(".config/opencode") },
  }
}

/** A call of one of OpenCode's tools as the model has to make it. */
export function toolCall(tool: string, args: object, isVersion2: boolean): { name: string; arguments: string } {
  const name = isVersion2 ? hostName(tool) : tool
  return { name, arguments: JSON.stringify(isVersion2 ? hostArguments(name, args) : args) }
}

/** Runs `work` while OpenCode 2's background service is up. That resumes unfinished sessions, so give it a throwaway home. */
export async function withService(
  options: Omit<ServerOptions, "plugins">,
  work: () => Promise<unknown>,
): Promise<void> {
  const service = await supervise(["--service", "--port", await freePort()], options)
  await Promise.race([work(), service.exited]).finally(service.stop)
}

import { execFileSync } from "node:child_process"
import { createRequire } from "node:module"
import { tmpdir } from "node:os"
import { delimiter, dirname, join } from "node:path"
import { rgPath } from "@vscode/ripgrep"

/** The real OpenCode: the one that `PERKS_TEST_OPENCODE` names, or else the one installed with this package. */
export const OPENCODE_BIN: string =
  process.env.PERKS_TEST_OPENCODE ||
  join(dirname(createRequire(import.meta.url).resolve("opencode-ai/package.json")), "bin", "opencode.exe")

/** Which line of OpenCode that is. Only version 2 prints a `v` before its number. */
export const OPENCODE_LINE: 1 | 2 =
  process.env.PERKS_TEST_OPENCODE &&
  /\bv\d/.test(execFileSync(OPENCODE_BIN, ["--version"], { encoding: "utf8", env: { HOME: tmpdir() } }))
    ? 2
    : 1

/** Nothing listens on the discard port, so whatever is pointed here fails at once without leaving the machine. */
const NOWHERE = "http://127.0.0.1:9"

const DOWNLOADS = [
  "MODELS_FETCH",
  "FREE_MODELS",
  "AUTOUPDATE",
  "DEFAULT_PLUGINS",
  "LSP_DOWNLOAD",
  "CLAUDE_CODE",
  "EXTERNAL_SKILLS",
]

/** An environment that shares only PATH with ours, and in which OpenCode connects to loopback alone. */
export function isolatedEnv(home: string): Record<string, string> {
  return {
    HOME: home,
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_DATA_HOME: join(home, ".local/share"),
    XDG_CACHE_HOME: join(home, ".cache"),
    XDG_STATE_HOME: join(home, ".local/state"),
    OPENCODE_TEST_MANAGED_CONFIG_DIR: join(home, "managed"),
    // OpenCode downloads ripgrep when the PATH has none.
    PATH: [process.env.PATH, dirname(rgPath)].join(delimiter),
    LANG: "C.UTF-8",
    SHELL: "/bin/bash",
    PERKS_HOST_BIN: OPENCODE_BIN,
    npm_config_offline: "true",
    npm_config_registry: NOWHERE,
    AWS_ENDPOINT_URL: NOWHERE,
    AWS_EC2_METADATA_DISABLED: "true",
    ...Object.fromEntries(DOWNLOADS.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
  }
}

/** Provider `mock`, with models `m1` (the default) and `m2`. A million tokens cost $1 going in and $2 coming out. */
export function offlineConfig(modelUrl: string): Record<string, unknown> {
  const model = { limit: { context: 1_000_000, output: 32_000 }, cost: { input: 1, output: 2 }, temperature: true }
  return {
    $schema: "https://opencode.ai/config.json",
    model: "mock/m1",
    enabled_providers: ["mock"],
    autoupdate: false,
    lsp: false,
    formatter: false,
    snapshot: false,
    provider: {
      mock: {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${modelUrl}/v1`, apiKey: "scripted" },
        models: { m1: model, m2: model },
      },
    },
  }
}

/** Files that tell OpenCode a config folder needs no install, which otherwise delays each start. */
export function installedMarker(folder: string): Record<string, string> {
  const lock = { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } }
  return { [`${folder}/node_modules/.keep`]: "", [`${folder}/package-lock.json`]: JSON.stringify(lock) }
}
